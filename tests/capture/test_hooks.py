"""Automatic memory as a host other than OpenClaw reaches it."""

import pytest

from hawkins.runtime import Runtime
from hawkins_core.settings import Settings
from tests.support.conversations import exchange, facts
from tests.support.processes import wait_until
from tests.support.serving import serving


@pytest.fixture
def hawkins():
    limited = {"mute": {"disabledTools": ["vecna_context", "vecna_consolidate"]}}
    with Runtime.open(settings=Settings.load(hawkins_agent_tools=limited)) as opened:
        yield opened


@pytest.fixture
def post(hawkins):
    def send(path, agent="main", **body):
        return served.http.post(f"/v1/{path}", json=body, headers={"X-Hawkins-Agent": agent} if agent else {})

    with serving(hawkins) as served:
        yield send


def test_the_first_turn_of_a_new_session_consolidates_the_abandoned_one(hawkins, post):
    post("tools/vecna_append_turn", sessionKey="a", messages=exchange("I prefer oolong tea"))
    assert facts(hawkins.hive) == []
    post("hooks/recall", sessionKey="b", prompt="hello")
    wait_until(lambda: facts(hawkins.hive))
    assert "oolong" in post("hooks/recall", sessionKey="b", prompt="oolong tea?").json()["text"]


def test_a_session_that_never_ends_is_consolidated_too(hawkins, post):
    post("tools/vecna_append_turn", messages=[exchange(f"I prefer option {n}")[0] for n in range(25)])
    wait_until(lambda: len(facts(hawkins.hive)) == 25)


def test_the_operators_transcript_has_an_owner_of_its_own(post):
    post("tools/vecna_append_turn", None, messages=exchange("We decided to use MariaDB"))
    assert post("tools/vecna_consolidate").json() == {"fragments": [], "held": 0}
    (kept,) = post("tools/vecna_consolidate", None).json()["fragments"]
    assert (kept["sourceAgent"], kept["scope"]) == ("operator", "private")


def test_hooks_do_nothing_that_the_agents_tools_may_not(post):
    assert post("hooks/recall", "mute", prompt="anything").json()["code"] == "tool_disabled"
    assert post("hooks/boundary", "mute").json() == {"queued": False}


@pytest.mark.parametrize("body", [{}, {"messages": [7]}, {"messages": [], "sessionKey": " "}])
def test_a_malformed_turn_is_a_bad_request(post, body):
    assert post("tools/vecna_append_turn", **body).status_code == 400
