"""What reaches a plan from outside its worker: a late report, and a decision with no holder to obey it."""

import sqlalchemy as sa

from hawkins_core.errors import NotFound
from vines.execution import leftovers, openclaw
from vines.execution.attempt import fit_reply
from vines.leases.standing import is_held
from vines.plans import schedule
from vines.plans.schedule import Progress
from vines.store import decisions
from vines.store.board import Board, load_steps
from vines.store.journal import Change, Journal
from vines.store.outcome import Outcome, Sealed, seal
from vines.store.queries import read_row
from vines.values import RunInfo


def reconcile(journal: Journal, session_key: str, reply: str) -> bool:
    """Settle an OpenClaw step of unknown outcome with its agent's reply. False if the key is not ours."""
    if not (named := openclaw.parse_session_key(session_key)):
        return False
    run_id, position, attempt = named
    sealed = seal(Outcome("success", fit_reply(reply)), journal.secrets)

    def settle(connection: sa.Connection) -> None:
        board = Board(journal.lock(connection, run_id))
        step = next((step for step in board.steps.values() if step.position == position), None)
        if not (step and step.attempts == attempt and board.change.row["kind"] == "plan"):
            raise NotFound(session_key)
        agent = step.definition.agent
        if not agent or step.definition.command or (journal.agent or agent).lower() != agent.lower():
            raise NotFound(session_key)
        if step.state == "unknown":
            decisions.conclude(board, step, sealed)
        elif step.state == "running":
            board.report_early(step, sealed)

    try:
        journal.database.write(settle, repeatable=True)
    except NotFound:
        return False
    return True


def answer(journal: Journal, run_id: str, step_id: str, sealed: Sealed) -> RunInfo:
    """If the step was cut short and nobody has taken the run since, first do what a new holder would."""

    def answer_or_dismiss(change: Change) -> tuple[RunInfo, list[Progress]]:
        board = Board(change)
        if not decisions.asks_after_crash(board, step := board.step(step_id)):
            return decisions.answer(board, step, sealed), []
        decisions.dismiss_holder(change)
        return change.run, schedule.in_state(board.steps, "running")

    def record_and_answer(change: Change) -> RunInfo:
        board = Board(change)
        if decisions.asks_after_crash(board, step := board.step(step_id)):
            decisions.dismiss_holder(change)
            board.record_crash()
        return decisions.answer(board, step, sealed)

    run, abandoned = journal.change(run_id, answer_or_dismiss)
    if not abandoned:
        return run
    # Between two transactions, so that the next step cannot start beside what is left of this one.
    leftovers.end_leftovers(journal.database.settings, run.id, abandoned)
    return journal.change(run_id, record_and_answer)


def end_abandoned(journal: Journal, run: RunInfo) -> RunInfo:
    """A live holder ends the steps of a cancelled plan itself. A dead one on this host needs it done."""
    if run.kind != "plan" or not run.finished:
        return run
    row = read_row(journal, run.id)
    if row["halted"] and row["lease_host"] == journal.host and not is_held(journal, row):
        steps = journal.database.read(lambda connection: load_steps(connection, run.id, row["now"]))
        leftovers.end_leftovers(journal.database.settings, run.id, schedule.in_state(steps, "cancelled"))
    return run
