import pytest

from tests.chaos.storm import storm

pytestmark = [pytest.mark.slow, pytest.mark.timeout(480)]


@pytest.mark.parametrize("kind", ["sqlite", "mariadb"])
def test_every_promise_holds_under_faults(kind, tmp_path):
    verdict = storm(kind, tmp_path, faults=25, seed=7)
    assert verdict.violations == []
    assert len(verdict.faults) >= 4


def test_the_checker_catches_a_removed_fence(tmp_path):
    verdict = storm("sqlite", tmp_path, faults=15, seed=7, only=["worker frozen"], fenced=False, calm=5)
    assert any("stale result" in violation for violation in verdict.violations)
