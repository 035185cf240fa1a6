"""The smallest agent: a message on stdin, a reply on stdout. release.yaml uses it."""

import json
import sys

data = sys.stdin.read().partition("<step-inputs>")[2].partition("</step-inputs>")[0]
print("# Release 1.4")
for change in json.loads(data)["collect"].splitlines():
    print(f"- {change}")
