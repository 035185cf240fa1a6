import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.mariadb import unavailable


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("plugin").glob("*.test.mjs")), ids=lambda path: path.name
)
def test_the_plugins_own_tests_pass_against_the_real_server(path):
    if not shutil.which("node"):
        unavailable("Node is not installed")
    done = subprocess.run(["node", "--test", path], capture_output=True, encoding="utf-8", timeout=170)
    assert done.returncode == 0, done.stdout + done.stderr
