"""The predecessor's six routes, answered as it answered them."""

import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from hawkins_core.version import VERSION

NOTE = {"topic": "nginx", "content": "Use fullchain.pem", "source_agent": "code-agent"}


def code(reply):
    assert set(reply.json()) >= {"error", "code"}
    return reply.status_code, reply.json()["code"]


def test_the_six_routes_keep_their_shapes(engine, http):
    assert http.get("/v1/healthz").json() == {"ok": True, "db": "up", "version": VERSION}

    note = NOTE | {"importance": 5, "linear_ref": "ENG-42", "unknown": 1}
    first, again = http.post("/v1/connect", json=note), http.post("/v1/connect", json=note)
    assert (first.status_code, first.json()["deduplicated"]) == (201, False)
    assert (again.status_code, again.json()["deduplicated"]) == (200, True)
    fragment = first.json()["fragment"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", fragment["createdAt"])
    expected = {
        "topic": "nginx",
        "subTopic": None,
        "content": "Use fullchain.pem",
        "sourceAgent": "code-agent",
        "importance": 5,
        "linearTicketRef": "ENG-42",
        "isDeprecated": False,
    }
    assert fragment.items() >= expected.items()

    assert http.get("/v1/recall/NGINX").json() == {"topic": "NGINX", "count": 1, "fragments": [fragment]}
    text = http.get("/v1/recall/nginx?format=context")
    assert text.headers["content-type"] == "text/plain; charset=utf-8"
    assert text.text.splitlines() == [
        "# Hive recall — topic: nginx",
        "",
        "- (code-agent, importance=5, just now) [ENG-42]",
        "  Use fullchain.pem",
    ]
    found = http.get("/v1/search", params={"query": "fullchain", "limit": "9" * 5000}).json()
    assert (found["query"], found["count"]) == ("fullchain", 1)
    assert found["fragments"][0].items() >= fragment.items()
    assert http.get(f"/v1/fragments/{fragment['fragmentId'].upper()}").json() == fragment

    evolved = http.patch(f"/v1/evolve/{fragment['fragmentId']}", json={"content": "Use chain.pem"})
    assert evolved.status_code == 200
    assert evolved.json()["deprecated"]["isDeprecated"] is True
    assert evolved.json()["replacement"].items() >= (expected | {"content": "Use chain.pem"}).items()


def test_connect_takes_both_spellings(http):
    body = {"topic": "t", "content": " c ", "sourceAgent": "a", "subTopic": "s", "linearRef": "E-1"}
    stored = http.post("/v1/connect", json=body | {"importance": 4.0}).json()["fragment"]
    fields = [stored[key] for key in ("content", "sourceAgent", "subTopic", "linearTicketRef", "importance")]
    assert fields == [" c ", "a", "s", "E-1", 4]


def test_any_topic_can_be_named_in_the_path(http):
    for topic in ("ci/cd", "a/history", "100%", "%2F", "two\nlines", "🍕", "a+b c", "what?#"):
        http.post("/v1/connect", json=NOTE | {"topic": topic})
        reply = http.get(f"/v1/recall/{quote(topic, safe='')}").json()
        assert (reply["topic"], reply["count"]) == (topic, 1)


@pytest.mark.parametrize(
    "changes",
    [
        {"topic": [None, " ", 7, "x" * 129, "a\0"]},
        {"content": [None, "", [], "é" * 32_768]},
        {"source_agent": [None, "x" * 65]},
        {"sub_topic": [7, "x" * 129]},
        {"importance": [0, 6, 2.5, "4", True, 10**400]},
        {"linear_ref": [{}, "x" * 65]},
    ],
)
def test_a_bad_field_gets_its_own_code(http, changes):
    [(field, values)] = changes.items()
    for value in values:
        assert code(http.post("/v1/connect", json=NOTE | {field: value})) == (400, f"bad_{field}")


def test_a_body_that_is_no_json_object_is_bad_body(http):
    huge = b'{"importance": ' + b"9" * 5000 + b"}"
    for body in (b"{", b"[]", b"null", b"\xff\xfe", b'{"a": NaN}', b"[" * 500_000, huge):
        assert code(http.post("/v1/connect", content=body)) == (400, "bad_body")
    lone = b'{"topic": "t", "source_agent": "a", "content": "\\ud800"}'
    assert code(http.post("/v1/connect", content=lone)) == (400, "bad_content")
    assert http.post("/v1/connect", content=b"\xef\xbb\xbf" + lone.replace(b"\\", b"")).status_code == 201


def test_bad_queries_and_unknown_things_get_json_errors(http):
    for limit in ("0", "-1", "1.5", "abc", "", "١"):
        assert code(http.get("/v1/recall/t", params={"limit": limit})) == (400, "bad_int")
    assert code(http.get("/v1/recall/t?format=xml")) == (400, "bad_format")
    assert code(http.get("/v1/recall/%FF")) == (400, "bad_topic")
    assert code(http.get("/v1/search")) == code(http.get("/v1/search?query=+")) == (400, "missing_query")
    for path in ("/v1/fragments/nope", "/v1/fragments/%00", "/v1/nothing", "/v1/recall/a/b", "/nothing"):
        assert code(http.get(path)) == (404, "not_found")
    assert code(http.patch("/v1/evolve/nope", json={"content": "x"})) == (404, "not_found")
    wrong = http.put("/v1/search")
    assert (*code(wrong), wrong.headers["allow"]) == (405, "method_not_allowed", "GET, POST")


def test_the_path_names_the_fragment_whatever_the_body_says(http):
    one, other = (
        http.post("/v1/connect", json=NOTE | {"content": text}).json()["fragment"]["fragmentId"]
        for text in "ab"
    )
    body = {"content": "c", "fragment_id": other, "fragmentId": other}
    assert http.patch(f"/v1/evolve/{one}", json=body).json()["deprecated"]["fragmentId"] == one
    assert http.delete(f"/v1/fragments/{other}?fragment_id={one}").json()["forgotten"] == [other]


def test_racing_requests_store_one_row_and_have_one_winner(engine, http):
    with ThreadPoolExecutor(16) as threads:
        stored = list(threads.map(lambda _: http.post("/v1/connect", json=NOTE), range(32)))
        assert sorted(reply.status_code for reply in stored) == [200] * 31 + [201]
        [id_] = {reply.json()["fragment"]["fragmentId"] for reply in stored}
        evolve = lambda n: http.patch(f"/v1/evolve/{id_}", json={"content": f"version {n}"})  # noqa: E731
        winner, *losers = sorted(threads.map(evolve, range(16)), key=lambda reply: reply.status_code)
    current = winner.json()["replacement"]["fragmentId"]
    assert {(*code(reply), reply.json()["currentId"]) for reply in losers} == {(409, "superseded", current)}


def test_an_unexpected_error_is_json_and_quotes_nothing(hawkins, http, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("SELECT secret")

    monkeypatch.setattr(type(hawkins.hive), "recall", fail)
    reply = http.get("/v1/recall/t")
    assert code(reply) == (500, "internal")
    assert "SELECT" not in reply.text
