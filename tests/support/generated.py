"""Files that are generated from the code. `make docs` rewrites them."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[2]


def assert_current(path, text):
    path = ROOT / path
    if os.environ.get("HAWKINS_TEST_UPDATE"):
        path.write_text(text, encoding="utf-8")
    assert path.read_text(encoding="utf-8") == text, f"{path.name} is stale: run `make docs`"
