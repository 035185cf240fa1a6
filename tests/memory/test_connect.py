import pytest

from hawkins_core.errors import InvalidInput
from tests.support.memory import at_once, contents, record, store
from tests.support.statements import sent_statements
from vecna import Connected, Hive


def test_a_fragment_comes_back_as_it_was_stored(hive):
    text = "  100% of 'a_b', \"c\" and C:\\x\n\t👍 "
    options = {"sub_topic": "tls", "importance": 5, "linear_ref": "ENG-1", "kind": "decision", "thread": "t"}
    connected = hive.connect(topic=" Ci/cd ", content=text, source_agent="ops", ttl_days=1.5, **options)
    fragment = connected.fragment
    assert (fragment.topic, fragment.content, connected.deduplicated) == (" Ci/cd ", text, False)
    assert hive.fragment(fragment.fragment_id.upper()) == fragment
    assert hive.recall(" ci/cd") == [fragment]
    assert Connected.from_json(connected.to_json()) == connected


def test_recall_gives_text_back_as_text(hive):
    texts = ['{"a": [1]}', "[1]", "null", "12", '"\\u0041"', "\x01\x1f\x7f\u2028\U0010ffff", "\x01" * 65_535]
    hive.import_batch(
        [record(text, scope=["é"], origin={"note": text[:20]}, reason=text[:20]) for text in texts]
    )
    assert contents(hive.recall("ops")) == texts[::-1]
    assert hive.recall("ops") == list(hive.export())[::-1]


def test_json_has_the_predecessors_fields_with_their_nulls(embedded):
    body = store(embedded, "Reload nginx").to_json()
    assert (body["subTopic"], body["linearTicketRef"], body["importance"]) == (None, None, 3)
    assert body["isDeprecated"] is False
    assert len(body["createdAt"]) == len("2026-12-25T16:25:44.000Z")


@pytest.mark.parametrize("importance", [1, 5])
def test_32_identical_connects_at_once_store_one_row(hive, importance):
    results = at_once(
        32, lambda _: hive.connect(topic="t", content="x", source_agent="a", importance=importance)
    )
    assert sorted(result.deduplicated for result in results) == [False] + [True] * 31
    assert {result.fragment for result in results} == set(hive.recall("t"))


@pytest.mark.slow
def test_eight_processes_store_one_row_and_all_get_its_id(hive, spawn):
    script = (
        "import sys, vecna\nwith vecna.Hive.open() as hive:\n print(flush=True); sys.stdin.readline()\n"
        " print(hive.connect(topic='ci', content='CI uses Python 3.12', source_agent='a')"
        ".fragment.fragment_id)"
    )
    writers = [spawn("python", "-c", script, stdin=-1) for _ in range(8)]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    ids = [writer.stdout.read().strip() for writer in writers]
    assert ids == [fragment.fragment_id for fragment in hive.recall("ci")] * 8


def test_a_repeat_after_the_window_is_stored_once_more(hive, clock):
    first = store(hive, "Retry with jitter")
    clock.advance(minutes=4, seconds=59)
    assert store(hive, "Retry with jitter", topic="OPS ") == first
    clock.advance(seconds=1)
    assert len(set(at_once(8, lambda _: store(hive, "Retry with jitter"))) - {first}) == 1
    assert len(hive.recall("ops")) == 2


def test_a_window_of_zero_turns_dedup_off(monkeypatch):
    monkeypatch.setenv("VECNA_DEDUP_WINDOW_MIN", "0")
    with Hive.open() as hive:
        assert store(hive, "x") != store(hive, "x")


def test_whatever_differs_is_no_duplicate(hive):
    texts = ["rm -r", "rm -R", "rm -r ", "👍", "👎"]
    others = {"topic": "b", "sub_topic": "s", "source_agent": "b", "linear_ref": "E-1", "importance": 4}
    others |= {"scope": "private", "kind": "note", "thread": "t", "ttl_days": 1}
    stored = [store(hive, text) for text in texts] + [
        store(hive, "rm -r", **{k: v}) for k, v in others.items()
    ]
    assert len({fragment.fragment_id for fragment in stored}) == len(texts) + len(others)


def test_a_superseded_or_expired_twin_is_no_duplicate(hive, clock):
    old = store(hive, "Port 80")
    hive.evolve(old.fragment_id, content="Port 81")
    assert store(hive, "Port 80").fragment_id != old.fragment_id
    brief = store(hive, "Brief", ttl_days=1 / 1440)
    clock.advance(minutes=2)
    assert store(hive, "Brief", ttl_days=1 / 1440).fragment_id != brief.fragment_id


@pytest.mark.parametrize(
    ("first", "second"),
    [("Timeout is 30 s", "Timeout is 90 s"), ("Deploy on Fridays", "Never deploy on Fridays")],
)
def test_a_contradiction_is_kept_and_shown_its_neighbour(embedded, first, second):
    store(embedded, first)
    connected = embedded.connect(topic="ops", content=second, source_agent="ops")
    assert contents(connected.similar) == [first]
    assert contents(embedded.recall("ops")) == [second, first]


def test_connect_is_one_read_three_inserts_and_one_commit(hive):
    store(hive, "warm")
    with sent_statements() as sent:
        store(hive, "measured")
    assert [sql.split()[0] for sql, _ in sent] == ["SELECT", "BEGIN", "INSERT", "INSERT", "INSERT", "COMMIT"]


def test_similar_fragments_include_what_another_process_has_just_stored(hive, database):
    store(hive, "warm")
    with Hive(database) as other:
        store(other, "Timeout is 30 s")
    assert contents(hive.connect(topic="t", content="Timeout is 90 s", source_agent="a").similar) == [
        "Timeout is 30 s"
    ]


def test_closer_fragments_that_are_hidden_do_not_crowd_out_a_similar_one(hive):
    store(hive, "The gateway timeout is 30 s in staging")
    hive.import_batch([record("The gateway timeout is 90 s", sourceAgent="hr", scope="private")] * 40)
    connected = hive.connect(topic="t", content="The gateway timeout is 90 s", source_agent="web")
    assert contents(connected.similar) == ["The gateway timeout is 30 s in staging"]


def test_fields_at_their_limits_are_stored_whole(hive):
    fragment = store(hive, "é" * 32_767 + "x", topic="🔥" * 128, source_agent="🔥" * 64, linear_ref="ß" * 64)
    assert hive.recall("🔥" * 128, ticket="ß" * 64) == [fragment]


@pytest.mark.parametrize(
    ("name", "values", "code"),
    [
        ("topic", [None, "", " \n", 7, "x" * 129, "a\0", "\ud800"], "bad_topic"),
        ("content", [None, " ", ["x"], "é" * 32_768, "a\0", "\udfff"], "bad_content"),
        ("source_agent", [None, "", "x" * 65], "bad_source_agent"),
        ("sub_topic", [3, " ", "x" * 129], "bad_sub_topic"),
        ("importance", [0, 6, 2.5, "3", True, float("nan"), 10**400, []], "bad_importance"),
        ("linear_ref", [{}, "x" * 65], "bad_linear_ref"),
        ("scope", ["web", "", [], [""], [1], {"a": 1}, ["a"] * 65], "bad_scope"),
        ("kind", ["turn", "FACT", []], "bad_kind"),
        ("thread", [1, "x" * 256], "bad_thread"),
        ("ttl_days", [0, -1, "1", True, float("nan"), float("inf"), 10**400], "bad_ttl"),
    ],
)
def test_a_bad_field_is_refused_with_its_code(embedded, name, values, code):
    for value in values:
        with pytest.raises(InvalidInput) as raised:
            embedded.connect(**{"topic": "t", "content": "c", "source_agent": "a", name: value})
        assert raised.value.code == code, value
    assert list(embedded.export()) == []


@pytest.mark.slow
def test_health_follows_the_database(own_mariadb):
    with Hive.open() as hive:
        assert hive.health()["db"] == "up"
        own_mariadb.kill()
        assert hive.health().items() >= {"ok": False, "db": "down"}.items()
        own_mariadb.start()
        assert hive.health()["ok"] is True
