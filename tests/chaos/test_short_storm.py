import pytest

from tests.chaos.storm import storm

pytestmark = [pytest.mark.slow, pytest.mark.timeout(480)]


@pytest.mark.parametrize("kind", ["sqlite", "mariadb"])
def test_every_promise_holds_under_faults(kind, tmp_path):
    verdict = storm(kind, tmp_path, faults=25, seed=7)
    assert verdict.violations == []
    assert len(verdict.faults) >= 4


def test_the_checker_catches_a_removed_fence(tmp_path_factory):
    """A freeze exposes it only if it catches a worker in mid-step, so there may be further storms."""
    options = {"faults": 12, "only": ["worker frozen"], "fenced": False, "calm": 5}
    verdicts = (storm("sqlite", tmp_path_factory.mktemp("storm"), seed=seed, **options) for seed in range(5))
    assert any("stale result" in violation for verdict in verdicts for violation in verdict.violations)
