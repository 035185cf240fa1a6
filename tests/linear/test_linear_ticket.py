import json
import os

import pytest
from typer.testing import CliRunner

from hawkins_cli.linear_ticket_app import build
from hawkins_core.errors import InvalidInput, ServiceError, SettingsError
from tests.support.fake_linear import KEY
from tests.support.processes import run


def ticket(*arguments):
    result = CliRunner().invoke(build(), arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_each_verb_prints_the_predecessors_fields(linear):
    parent = ticket("create", "--title", "Ship", "--description", "All of it", "--state", "in_progress")
    assert (parent["identifier"], parent["state"]["name"], parent["parent"]) == ("ENG-1", "In Progress", None)
    assert parent["url"].endswith("ENG-1")
    for title in ("Build", "Test"):
        assert ticket("create", "--title", title, "--parent", "eng-1")["parent"]["identifier"] == "ENG-1"
    changed = ticket("update", "ENG-2", "--state", "Done", "--title", "Built")
    assert (changed["title"], changed["state"]["name"]) == ("Built", "Done")
    comment = ticket("comment", parent["id"], "--body", 'A "quoted" $word')
    shown = ticket("get", "ENG-1")
    assert shown["description"] == "All of it"
    assert [child["title"] for child in shown["children"]["nodes"]] == ["Built", "Test"]
    assert [(one["id"], one["body"]) for one in shown["comments"]["nodes"]] == [
        (comment["id"], 'A "quoted" $word')
    ]
    assert [one["title"] for one in ticket("list")] == ["Test", "Built", "Ship"]
    assert [one["title"] for one in ticket("list", "--parent", "ENG-1", "--state", "done")] == ["Built"]
    assert [one["title"] for one in ticket("list", "--state", "In Progress")] == ["Ship"]


def test_a_limit_may_span_pages(linear):
    for _ in range(300):
        linear.add_issue()
    assert len({one["id"] for one in ticket("list", "--limit", "260")}) == 260


def test_the_predecessors_file_gives_the_team_and_the_states(linear, linear_json, monkeypatch):
    monkeypatch.delenv("LINEAR_TEAM")
    team = linear.add_team("OPS")
    linear_json(team_id=team["id"], team_key="OPS", states={"done": team["named"]["In Review"]["id"]})
    made = ticket("create", "--title", "Ship", "--state", "done")
    assert (made["identifier"], made["state"]["name"]) == ("OPS-1", "In Review")
    elsewhere = linear.add_issue()
    assert ticket("update", elsewhere["identifier"], "--state", "done")["state"]["name"] == "Done"


def test_with_no_key_it_asks_1password(linear, linear_json, monkeypatch, tmp_path):
    monkeypatch.delenv("LINEAR_API_KEY")
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    with pytest.raises(SettingsError, match="Set LINEAR_API_KEY"):
        ticket("list")
    op = tmp_path / "op"
    op.write_text(
        f'#!/bin/sh\n[ "$1|$2" = "read|op://My Vault/key" ] && echo {KEY} || {{ echo locked >&2; exit 1; }}'
    )
    op.chmod(0o755)
    linear_json(api_key_secret_ref="op://My Vault/key")
    assert ticket("list") == []
    assert linear.requests[0].authorization == KEY
    linear_json(api_key_secret_ref="op://Other/key")
    with pytest.raises(SettingsError, match="`op read` failed: locked"):
        ticket("list")


def test_a_lost_reply_makes_no_duplicate(linear):
    linear.fail("lost_reply", when="issueCreate", times=1)
    linear.fail("lost_reply", when="commentCreate", times=1)
    assert ticket("create", "--title", "Ship")["identifier"] == "ENG-1"
    assert ticket("comment", "ENG-1", "--body", "Hello")["body"] == "Hello"
    assert (len(linear.issues), len(linear.comments)) == (1, 1)


def test_text_is_redacted_and_cut_to_fit(linear, caplog):
    made = ticket("create", "--title", "😀" * 200, "--description", f"The key is {KEY} \udcff")
    assert made["title"] == "😀" * 127 + "…"
    assert "cut to 255" in caplog.text
    assert KEY not in linear.issues[made["id"]]["description"]


@pytest.mark.parametrize(
    ("arguments", "error", "says"),
    [
        (["get", "ENG-404"], ServiceError, "Entity not found"),
        (["get", "what?"], InvalidInput, "such as ENG-42"),
        (["update", "ENG-1"], InvalidInput, "nothing to change"),
        (["update", "ENG-1", "--state", "finished"], InvalidInput, "Use one of: Backlog, Todo"),
        (["create", "--title", " "], InvalidInput, "blank"),
        (["comment", "ENG-1", "--body", ""], InvalidInput, "blank"),
    ],
)
def test_a_mistake_is_named(linear, arguments, error, says):
    linear.add_issue()
    with pytest.raises(error, match=says):
        ticket(*arguments)


@pytest.mark.parametrize(
    ("content", "says"), [("{", "line 1"), ("[]", "object"), ('{"states": 3}', "states")]
)
def test_a_broken_file_is_named(linear, linear_json, content, says):
    linear_json().write_text(content)
    with pytest.raises(SettingsError, match=f"linear.json.*{says}"):
        ticket("create", "--title", "Ship", "--state", "todo")


@pytest.mark.slow
def test_an_outage_exits_3_with_nothing_on_stdout(linear):
    linear.fail("rate_limited")
    done = run("linear-ticket", "list", status=3)
    assert done.stdout == ""
    assert "rate limit" in done.stderr
