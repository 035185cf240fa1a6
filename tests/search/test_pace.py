import pytest

from vecna.search.pace import Pace


@pytest.mark.parametrize(("writes_a_second", "turns"), [(0, 60), (50, 60), (500, 3)])
def test_embedding_yields_to_a_burst_of_writes_but_never_stops(writes_a_second, turns):
    now = 0.0
    pace, allowed = Pace(lambda: now), 0
    for _ in range(60):
        now += 0.5
        for _ in range(writes_a_second // 2):
            pace.note_write()
        allowed += pace.may_embed()
    assert allowed == turns
