"""An orchestrating agent records a plan, then does each step itself and reports it."""

from vines import Ledger

PLAN = {
    "objective": "Rotate the staging certificates",
    "steps": [
        {"id": "renew", "agent": "system-agent", "message": "Renew the certificates."},
        {"id": "announce", "agent": "comm-agent", "message": "Tell the team."},
    ],
}

with Ledger.open() as ledger:
    run_id = ledger.plan(PLAN, key="example-certificates").run.id
    while step := (turn := ledger.next_step(run_id)).step:
        print(f"{step.agent}: {step.message}")  # hand it to a sub-agent here
        ledger.finish_step(run_id, step.id, output="done")
    print(turn.run.state)
