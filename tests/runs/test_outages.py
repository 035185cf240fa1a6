"""The database goes away in mid-run."""

import itertools
import threading
import time

import pytest
from sqlalchemy.exc import DBAPIError

from tests.support.processes import wait_until
from tests.support.runs import carry_out, gated, in_background, is_alive, lines, open_gate, plan, sh, started
from vines import Ledger
from vines.ledger import journal_of


def test_a_lost_reply_to_every_commit_repeats_nothing(ledger, monkeypatch):
    commit, count = journal_of(ledger).database._commit, itertools.count()

    def lose_the_first_reply(connection, repeatable):
        commit(connection, repeatable)
        if threading.current_thread() is threading.main_thread() and next(count) % 2 == 0:
            assert repeatable
            raise DBAPIError("COMMIT", None, OSError(), connection_invalidated=True)

    monkeypatch.setattr(journal_of(ledger).database, "_commit", lose_the_first_reply)
    detail = carry_out(ledger, sh("a"), sh("b", '[ "$HAWKINS_ATTEMPT" = 2 ]', retries=1, backoff=0))
    assert (detail.run.state, lines()) == ("success", ["a", "b", "b"])
    count, calls = itertools.count(), []
    with ledger.run("x", key="k") as run:
        run.step("a", lambda: calls.append("a"))
        run.step("b", lambda: calls.append("b"), on_interrupt="ask")
    kinds = [entry.kind for entry in ledger.show(run.id).history]
    assert (calls, kinds) == (
        ["a", "b"],
        ["created", "step_finished", "step_started", "step_finished", "state"],
    )
    assert len(ledger.runs()) == 2


@pytest.mark.slow
def test_steps_that_end_while_mariadb_restarts_are_recorded(own_mariadb, monkeypatch):
    monkeypatch.setenv("VINES_LEASE_SECONDS", "120")
    with Ledger.open() as ledger:
        run = ledger.submit(plan(gated("a"), sh("b")))
        restart = threading.Timer(1, own_mariadb.start)

        def outage():
            pid = started()
            own_mariadb.kill()
            open_gate()
            wait_until(lambda: not is_alive(pid))
            restart.start()
            return "kept"

        with in_background(ledger.work):
            with ledger.run("x") as program:
                program.step("a", outage)
            restart.join()
            wait_until(lambda: ledger.get(run.id).state == "success")
        assert (lines(), ledger.show(program.id).steps[0].output) == (["a", "b"], "kept")


@pytest.mark.slow
def test_a_worker_that_cannot_renew_stops_its_step_and_carries_on_later(own_mariadb, monkeypatch):
    monkeypatch.setenv("VINES_LEASE_SECONDS", "3")
    with Ledger.open() as ledger:
        run = ledger.submit(plan(gated("a")))
        with in_background(ledger.execute, run.id) as running:
            pid = started()
            with own_mariadb.frozen():
                wait_until(lambda: not is_alive(pid))
            open_gate()
            assert (running.result().state, lines()) == ("success", ["a", "a"])


@pytest.mark.slow
def test_a_step_that_outlasts_wait_timeout_is_recorded(own_mariadb):
    own_mariadb.sql("SET GLOBAL wait_timeout = 1")
    with Ledger.open() as ledger:
        with ledger.run("x") as run:
            run.step("a", lambda: time.sleep(3) or "kept")
        assert ledger.show(run.id).steps[0].output == "kept"
