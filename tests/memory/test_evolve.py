import pytest

from hawkins_core.errors import Conflict, NotFound
from tests.support.memory import at_once, contents, store
from vecna import Evolved


def test_evolve_keeps_all_but_the_text_and_records_who_and_why(hive):
    old = store(
        hive, "30 s", sub_topic="s", importance=4, linear_ref="E-1", scope=["web"], kind="note", ttl_days=9
    )
    evolved = hive.as_agent("web").evolve(old.fragment_id, content="90 s", reason="measured")
    new = evolved.replacement
    before, after = old.to_json(), new.to_json()
    assert {key: value for key, value in after.items() if before.get(key) != value} == {
        "fragmentId": new.fragment_id,
        "content": "90 s",
        "supersedes": old.fragment_id,
        "changedBy": "web",
        "reason": "measured",
    }
    assert (evolved.deprecated.is_deprecated, evolved.deprecated.superseded_by) == (True, new.fragment_id)
    assert hive.history(old.fragment_id) == [evolved.deprecated, new]
    assert Evolved.from_json(evolved.to_json()) == evolved
    assert hive.evolve(new.fragment_id, content="95 s", importance=1).replacement.importance == 1


def test_racing_corrections_have_one_winner_whom_the_rest_are_told_of(hive):
    mia = store(hive, "On-call is Mia")
    raj = hive.evolve(mia.fragment_id, content="On-call is Raj").replacement
    lee = hive.evolve(raj.fragment_id, content="On-call is Lee").replacement
    results = at_once(16, lambda place: hive.evolve(lee.fragment_id, content=f"On-call is {place}"))
    (winner,) = [result.replacement for result in results if isinstance(result, Evolved)]
    lost = [(result["code"], result["currentId"]) for result in results if isinstance(result, dict)]
    assert lost == [("superseded", winner.fragment_id)] * 15
    assert hive.recall("ops") == [winner] == hive.search("on-call")
    assert contents(hive.history(raj.fragment_id)) == contents([mia, raj, lee, winner])
    with pytest.raises(Conflict) as raised:
        hive.evolve(mia.fragment_id, content="On-call is Sam")
    assert raised.value.details == {"currentId": winner.fragment_id}


def test_a_correction_may_repeat_a_live_fragment(hive):
    store(hive, "Port 81")
    hive.evolve(store(hive, "Port 80").fragment_id, content="Port 81")
    assert contents(hive.recall("ops")) == ["Port 81", "Port 81"]


@pytest.mark.parametrize("fragment_id", ["0" * 36, "", "x" * 10_000, "a\0", "\ud800", None, "' OR 1=1 --"])
def test_an_unknown_id_is_not_found(embedded, fragment_id):
    store(embedded, "x")
    for action in (embedded.fragment, embedded.history, embedded.forget):
        with pytest.raises(NotFound):
            action(fragment_id)


def test_making_private_cannot_lose_a_race_with_evolve(hive):
    for place in range(10):
        old = store(hive, f"first {place}").fragment_id
        at_once(2, lambda n, old=old: hive.share(old, "private") if n else hive.evolve(old, content="second"))
    assert list(hive.as_agent("web").export()) == []
