"""Each way in which Linear can answer about a parent, and the verdict that it must get."""

import uuid

import pytest

from hawkins_core.settings import Settings
from tests.support.fake_linear import KEY, NOT_FOUND, REPLIES, errors
from tests.support.linear_workspace import Workspace
from vines.linear.client import LinearClient
from vines.linear.lookup import look_up
from vines.linear.verdicts import Failed, Found, Missing, Wanted
from vines.recovery.children import last_and_next

BATCH, CHILDREN, SINGLE, TEAMS = "query Issues(", "query Children(", "query Issue(", "query Teams("


def scan(*parents, workspace=None, attempts=1):
    wanted = [parent if isinstance(parent, Wanted) else Wanted(parent) for parent in parents]
    with LinearClient(Settings.load(), KEY, attempts=attempts) as client:
        return look_up(client, wanted, workspace)


def verdicts(*parents, **options):
    found = scan(*parents, **options).verdicts
    return [found[parent if isinstance(parent, Wanted) else Wanted(parent)] for parent in parents]


def reason(parent, **options):
    (verdict,) = verdicts(parent, **options)
    assert isinstance(verdict, Failed)
    return verdict.reason


def seen(issue):
    (identity,) = scan(issue["identifier"]).identities.values()
    return Wanted(issue["identifier"], identity)


def test_an_archived_closed_or_moved_parent_is_ok(linear):
    archived, closed, moved = (linear.add_issue(state=state) for state in ("Todo", "Done", "Todo"))
    linear.archive(archived)
    linear.move(moved, "OPS")
    found = verdicts("ENG-1", "eng-2", "ENG-3", moved["id"].upper())
    assert [one.issue.id for one in found] == [archived["id"], closed["id"], moved["id"], moved["id"]]


def test_a_trashed_or_purged_parent_is_missing_and_says_which(linear):
    trashed, purged, _ = (linear.add_issue() for _ in range(3))
    known = seen(purged)
    linear.trash(trashed)
    linear.purge(purged)
    *gone, live = verdicts("ENG-1", "ENG-2", known, "ENG-3")
    assert gone == [Missing("trashed"), Missing("not_found"), Missing("not_found")]
    assert isinstance(live, Found)


@pytest.mark.parametrize("reference", ["ticket 42", "ENG-", "ENG-４２", "https://linear.example/issue/ENG-1"])
def test_a_malformed_reference_fails_alone_and_is_never_sent(linear, reference):
    linear.add_issue()
    bad, good = verdicts(reference, "ENG-1")
    assert (bad.reason, type(good)) == ("bad_reference", Found)


def test_an_id_that_linear_rejects_does_not_spoil_its_batch(linear):
    live = [linear.add_issue()["identifier"] for _ in range(249)]
    bad, *others = verdicts("ENG-" + "9" * 30, *live)
    assert bad.reason == "invalid"
    assert all(isinstance(one, Found) for one in others)
    assert len(linear.requests) <= 25


@pytest.mark.parametrize("fault", [*REPLIES, "reset", "cut"])
@pytest.mark.parametrize("request_", ["query Workspace", BATCH, SINGLE, TEAMS])
def test_no_fault_at_any_request_passes_for_absence(linear, fault, request_):
    linear.fail(fault, when=request_)
    assert isinstance(verdicts("ENG-404")[0], Failed)


@pytest.mark.parametrize(
    ("fault", "says"),
    [("rate_limited", "RATELIMITED"), ("html_429", "HTTP 429"), ("internal_200", "Internal server error")],
)
def test_a_failed_look_up_gives_its_cause(linear, fault, says):
    linear.fail(fault)
    assert says in verdicts("ENG-1")[0].message


def test_an_error_beside_data_is_a_failure(linear):
    linear.fail(errors("INPUT_ERROR", "Entity not found: Issue", data={"issue": None}), when=SINGLE)
    assert reason("ENG-1") == "refused"


@pytest.mark.parametrize("fault", ["internal_200", NOT_FOUND], ids=["error", "not_found"])
def test_a_failed_page_of_children_is_a_failure_but_the_trash_is_still_seen(linear, fault):
    parent = linear.add_issue()
    linear.trash(linear.add_issue())
    for _ in range(251):
        linear.add_issue(parent=parent)
    linear.fail(fault, when=CHILDREN, after=1)
    failed, trashed = verdicts("ENG-1", "ENG-2")
    assert (type(failed), trashed) == (Failed, Missing("trashed"))


def test_absence_from_a_batch_is_no_verdict(linear):
    linear.add_issue()
    linear.fail(
        (200, '{"data": {"issues": {"nodes": [], "pageInfo": {"hasNextPage": false}}}}', {}), when=BATCH
    )
    assert isinstance(verdicts("ENG-1")[0], Found)


def test_another_workspaces_ticket_of_the_same_name_is_a_failure(linear):
    known = seen(linear.add_issue(number=42))
    linear.served = Workspace("rival")
    linear.served.add_issue(number=42)
    assert reason(known) == reason(known, workspace="rival") == "other_workspace"
    assert reason("ENG-42", workspace="acme") == reason("ENG-43", workspace="acme") == "other_workspace"
    assert scan("ENG-42", workspace="acme").identities == {}


def test_not_found_proves_nothing_unless_the_team_is_known_and_visible(linear):
    linear.add_team("OPS")
    issue = linear.add_issue()
    linear.move(issue, "OPS")
    known = Wanted("ENG-1", seen(issue).known)
    linear.hidden_teams.add("OPS")
    assert reason(known) == reason("OPS-1") == reason("NOBODY-1") == "team_hidden"
    assert reason(str(uuid.uuid4())) == "team_unknown"
    assert reason(Wanted(str(uuid.uuid4()), queued=True)) == "not_created_yet"


def test_500_parents_take_at_most_25_requests(linear):
    parents = [linear.add_issue() for _ in range(500)]
    for parent in parents:
        for _ in range(5):
            linear.add_issue(parent=parent)
    found = verdicts(*(parent["identifier"] for parent in parents))
    assert [len(one.children) for one in found] == [5] * 500
    assert len(linear.requests) <= 25


@pytest.mark.parametrize("fault", ["rate_limited", "http_503", "internal_200", "stall"])
@pytest.mark.parametrize("request_", [BATCH, SINGLE])
def test_an_outage_ends_the_scan_and_not_just_a_row(linear, monkeypatch, fault, request_):
    monkeypatch.setenv("LINEAR_TIMEOUT_SECONDS", "0.5" if fault == "stall" else "60")
    linear.fail(fault, when=request_)
    found = scan(*(f"ENG-{number}" for number in range(1000)))
    assert found.outage
    assert all(isinstance(one, Failed) for one in found.verdicts.values())
    assert len(linear.requests) <= 8


def progress(linear, states, *, positions=(), done=(), **fields):
    parent = linear.add_issue()
    children = [
        linear.add_issue(
            str(n), parent=parent, state=state, **{name: each[n] for name, each in fields.items()}
        )
        for n, state in enumerate(states)
    ]
    places = {children[n]["id"]: place for place, n in enumerate(positions)}
    found = last_and_next(verdicts(parent["id"])[0].children, places, done)
    return tuple(child and int(child.title) for child in found)


@pytest.mark.parametrize(
    ("states", "options", "expected"),
    [
        ([], {}, (None, None)),
        (["Done", "Done", "In Progress", "Todo", "Todo"], {}, (1, 2)),
        (["Done", "Canceled", "Duplicate", "Backlog"], {}, (0, 3)),
        (["Todo", "Done"], {}, (1, 0)),
        (["Done", "In Review", "Todo"], {"done": ["in review"]}, (1, 2)),
        (["Done", "Todo", "Todo"], {"trashed": [True, True, None]}, (None, 2)),
        (["Done", "Todo"], {"archivedAt": ["2026-01-01T00:00:00Z", None]}, (0, 1)),
        (["Todo", "Todo", "Done", "Done"], {"subIssueSortOrder": [4, 3, 0, -1]}, (2, 1)),
        (["Todo", "Todo"], {"subIssueSortOrder": [1, 2], "positions": [1, 0]}, (None, 1)),
    ],
)
def test_the_next_child_is_the_first_open_one(linear, states, options, expected):
    assert progress(linear, states, **options) == expected


def test_a_state_counts_by_its_type_and_not_its_name(linear):
    named = linear.teams["ENG"]["named"]
    named["Done"].update(name="Shipped")
    named["Todo"].update(name="Done", type="some_new_type")
    assert progress(linear, ["Done", "Todo"]) == (0, 1)
