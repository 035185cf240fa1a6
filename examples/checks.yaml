# hawkins run examples/checks.yaml
#
# Three checks at once, one of which passes only on its second attempt, then a report.
objective: Check the build
parallel: 3
steps:
  - {id: lint, needs: [], run: sleep 1; echo clean}
  - {id: types, needs: [], run: sleep 1; echo sound}
  - id: tests
    needs: []
    run: '[ "$HAWKINS_ATTEMPT" -ge 2 ] && echo passed'
    retries: 2
    backoff: 500ms
  - id: report
    needs: [lint, types, tests]
    run: cat "$HAWKINS_INPUTS"
