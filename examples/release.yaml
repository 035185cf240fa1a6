# hawkins run examples/release.yaml --key release-1.4
#
# It stops at the sign-off and prints the command that approves it. Then run the line above again.
objective: Publish the 1.4 release notes
topic: releases
agents:
  # A stand-in that needs no model. Try {command: [claude, -p]}, or remove it to use an OpenClaw agent.
  writer: {command: [python3, writer.py]}
steps:
  - id: collect
    run: [printf, 'Resume after a crash\nShare memory between agents\n']
  - id: draft
    agent: writer
    message: Draft release notes from this log.
    retries: 2
    timeout: 5m
  - id: sign-off
    approval: Publish these notes?
  - id: publish
    needs: [draft, sign-off]
    run: python3 -c 'import json, os; print(json.load(open(os.environ["HAWKINS_INPUTS"]))["draft"])'
    on_interrupt: ask
