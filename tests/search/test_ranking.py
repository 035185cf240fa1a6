import pytest

from hawkins_core.db.tables.learning import records
from tests.support.embedding import found, load, store

OLD = "2020-01-01T00:00:00Z"


def test_text_is_found_as_text(hive):
    wanted = {
        "生产数据库每周五备份一次": ["备份", "数据库"],
        "ENG-142 is blocked": ["ENG-142", "eng-142", '"ENG-142', "number:(ENG-142)^2"],
        "The parser is in C++": ["C++"],
        "We run node.js 22": ["node.js"],
        "what's next": ["what's"],
        "The db is small": ["db"],
        "Logs go to S3": ["S3"],
    }
    load(hive, [*wanted, "ENG-143 is open", "The driver is in C", "A node is down"])
    for content, queries in wanted.items():
        assert [found(hive, query)[0] for query in queries] == [content] * len(queries)
    assert found(hive, "*") == found(hive, "%") == found(hive, "zebra") == []


@pytest.mark.parametrize("fixture", ["hive", "hybrid"])
@pytest.mark.parametrize(
    "hidden",
    [{"scope": "private"}, {"expiresAt": OLD}, {"isDeprecated": True}, {"project": "other"}],
    ids=lambda hidden: next(iter(hidden)),
)
def test_hidden_fragments_change_neither_results_nor_scores(engine, request, fixture, hidden):
    hive = request.getfixturevalue(fixture)
    weaker = [f"Before a deploy, tell the {team} team" for team in ("sales", "support", "legal")]
    load(hive, weaker, sourceAgent="web", thread="t")

    def ask():
        matches = hive.as_agent("web").search("hr deploy checklist", limit=3, explain=True)
        return [(each.content, each.explanation) for each in matches]

    before = ask()
    load(hive, [f"deploy checklist {at}" for at in range(500)], sourceAgent="hr", thread="t", **hidden)
    assert {content for content, _ in before} == set(weaker)
    assert ask() == before


@pytest.mark.parametrize("fixture", ["hive", "hybrid"])
def test_filters_apply_before_the_cut(engine, request, fixture):
    hive = request.getfixturevalue(fixture)
    load(hive, [f"deploy {at}" for at in range(150)], createdAt="2024-01-01T00:00:00Z")
    odd = [
        ({"topic": "Rare"}, {"topic": "rare"}),
        ({"kind": "decision"}, {"kind": "decision"}),
        ({"sourceAgent": "web"}, {"agent": "web"}),
        ({"createdAt": OLD}, {"until": "2024-01-01T00:00:00Z"}),
        ({"createdAt": "2025-01-01T00:00:00Z"}, {"since": "2025-01-01T00:00:00Z"}),
    ]
    weak = "A wordier remark about some deploy, number {}".format
    lines = [fields | {"content": weak(at)} for at, (fields, _) in enumerate(odd)]
    load(hive, lines, createdAt="2024-01-01T00:00:00Z")
    assert [found(hive, "deploy", **filters) for _, filters in odd] == [[weak(at)] for at in range(len(odd))]


def test_importance_and_age_break_ties_but_do_not_beat_relevance(hive):
    load(hive, [{"content": "Renew the nginx certificate", "importance": 1, "createdAt": OLD}])
    load(hive, [{"content": f"nginx fact {level}", "importance": level} for level in (5, 3)])
    load(hive, [{"content": "nginx fact old", "createdAt": OLD}])
    assert found(hive, "nginx certificate") == [
        "Renew the nginx certificate",
        *(f"nginx fact {end}" for end in (5, 3, "old")),
    ]


def test_an_answer_is_found_through_its_question_only_in_a_thread(hive):
    load(hive, ["Which database should billing use?", "MariaDB, I think"], thread="chat")
    load(hive, ["Which queue should mail use?", "Redis, I think"])
    assert found(hive, "billing database") == ["Which database should billing use?", "MariaDB, I think"]
    assert found(hive, "mail queue") == ["Which queue should mail use?"]


def test_a_named_author_or_date_is_favoured(hive):
    load(hive, [{"content": "Shipped parser", "sourceAgent": "build-bot"}])
    load(hive, [{"content": "Shipped lexer", "createdAt": "2023-05-04T10:00:00Z"}, "Shipped linker"])
    assert found(hive, "what did build-bot ship")[0] == "Shipped parser"
    assert found(hive, "what shipped on 3 May 2023")[0] == "Shipped lexer"


def test_a_long_fragment_is_found_by_its_end_and_crowds_out_nothing(hybrid):
    page = "Some filler about nothing much. " * 1_900 + "The failover password rotates quarterly."
    load(hybrid, [page, "The password is long", "Failover is manual", "filler"])
    assert found(hybrid, "failover password rotation")[0] == page
    assert set(found(hybrid, "filler")) == {page, "filler"}


def test_a_track_record_moves_a_fragment_and_is_explained(hybrid, database):
    good, bad = store(hybrid, "Restart nginx gently"), store(hybrid, "Restart nginx")
    assert found(hybrid, "restart nginx")[0] == bad.content
    record = {"number": bad.number, "helped": 1, "failed": 3, "standing": 0.4}
    database.write(lambda connection: connection.execute(records.insert(), record))
    first, second = hybrid.search("restart nginx", explain=True)
    parts = dict(second.explanation)
    assert (first, parts.pop("helped"), parts.pop("failed")) == (good, 1, 3)
    assert parts == {"keyword": 0.5, "meaning": 0.5, "importance": 0, "decay": 0, "record": -0.6}
    assert second.score == 0.4


@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_contradicted_fact_comes_back_as_similar(hive, is_indexed):
    pairs = [("Timeout is 30 s", "Timeout is 90 s"), ("Deploy on Fridays", "Never deploy on Fridays")]
    load(hive, [earlier for earlier, _ in pairs])
    load(hive, ["Timeout is 60 s"], sourceAgent="hr", scope="private")
    if is_indexed:
        load(hive, [f"Unrelated remark {at}" for at in range(400)])
        hive.catch_up()
    for earlier, later in pairs:
        similar = hive.connect(topic="other", content=later, source_agent="web").similar
        assert [each.content for each in similar] == [earlier]


@pytest.mark.parametrize("guess", ["zebra", "walrus"])
def test_similar_fragments_do_not_tell_whether_a_hidden_one_holds_a_word(hive, guess):
    common, rare = (" ".join(f"{stem}{at}" for at in range(n)) for stem, n in (("common", 10), ("rare", 6)))
    load(hive, [common, *(f"{word} filler" for word in [*common.split(), *common.split(), *rare.split()])])
    load(hive, ["zebra"], sourceAgent="hr", scope="private")
    load(hive, [f"Unrelated remark {at}" for at in range(400)])
    hive.catch_up()
    similar = hive.connect(topic="t", content=f"{common} {rare} {guess}", source_agent="web").similar
    assert [each.content for each in similar] == [common]


def test_a_run_of_failed_advice_does_not_hide_what_lies_below(hive, database):
    failed = [store(hive, f"Restart nginx {at}") for at in range(12)]
    untried = store(hive, "Restart nginx only after testing its configuration")
    rows = [{"number": each.number, "helped": 0, "failed": 3, "standing": 0.2} for each in failed]
    database.write(lambda connection: connection.execute(records.insert(), rows))
    assert found(hive, "restart nginx", limit=1) == [untried.content]
