"""The queries that Hawkins sends."""

from collections.abc import Iterable, Mapping, Sequence

from vines.linear.client import LinearClient
from vines.linear.models import (
    COMMENT,
    ISSUE,
    PAGE_INFO,
    Comment,
    DescribedIssue,
    Issue,
    Organization,
    Team,
    TeamState,
)
from vines.linear.replies import Failure

_PAGING = "$first: Int!, $after: String"
_PAGED = "first: $first, after: $after"
_ISSUES = f"{{ nodes {{ {ISSUE} }} {PAGE_INFO} }}"


def organization(client: LinearClient) -> Organization | Failure:
    return client.one(Organization, "organization", "query Workspace { organization { id urlKey } }", {})


def teams(client: LinearClient) -> list[Team] | Failure:
    """Those that the key can see."""
    query = f"query Teams({_PAGING}) {{ teams({_PAGED}) {{ nodes {{ id key }} {PAGE_INFO} }} }}"
    return client.all(Team, "teams", query, {})


def team(client: LinearClient, key_or_id: str) -> Team | Failure:
    if isinstance(visible := teams(client), Failure):
        return visible
    for each in visible:
        if key_or_id.lower() in (each.id.lower(), each.key.lower()):
            return each
    keys = ", ".join(sorted(each.key for each in visible)[:20]) or "none"
    return Failure("no_team", f"the Linear key sees no team {key_or_id!r} (it sees: {keys})")


def states(client: LinearClient, team_id: str) -> list[TeamState] | Failure:
    query = (
        f"query States($id: String!, {_PAGING}) {{ team(id: $id) {{"
        f" states({_PAGED}) {{ nodes {{ id name type position }} {PAGE_INFO} }} }} }}"
    )
    return client.all(TeamState, "team.states", query, {"id": team_id})


def issue(client: LinearClient, reference: str) -> Issue | Failure:
    query = f"query Issue($id: String!) {{ issue(id: $id) {{ {ISSUE} }} }}"
    return client.one(Issue, "issue", query, {"id": reference})


def described_issue(client: LinearClient, reference: str) -> DescribedIssue | Failure:
    query = f"query DescribedIssue($id: String!) {{ issue(id: $id) {{ {ISSUE} description }} }}"
    return client.one(DescribedIssue, "issue", query, {"id": reference})


def issues(client: LinearClient, references: Sequence[str]) -> list[Issue] | Failure:
    """Those that Linear lists. One that is left out may still exist: only `issue` can say."""
    query = (
        f"query Issues($ids: [ID!], {_PAGING}) {{"
        f" issues(filter: {{id: {{in: $ids}}}}, includeArchived: true, {_PAGED}) {_ISSUES} }}"
    )
    return client.all(Issue, "issues", query, {"ids": list(references)})


def children(client: LinearClient, parent_ids: Sequence[str]) -> list[Issue] | Failure:
    """Of all these parents, as one flat list: nesting would pass Linear's complexity limit."""
    query = (
        f"query Children($ids: [ID!], {_PAGING}) {{"
        f" issues(filter: {{parent: {{id: {{in: $ids}}}}}}, includeArchived: true, {_PAGED}) {_ISSUES} }}"
    )
    found = client.all(Issue, "issues", query, {"ids": list(parent_ids)})
    return found if isinstance(found, Failure) else in_board_order(one for one in found if not one.trashed)


def in_board_order(siblings: Iterable[Issue]) -> list[Issue]:
    """Linear lists the newest first, and a batch shares one creation time."""

    def place(child: Issue) -> tuple[object, ...]:
        order = child.sub_issue_sort_order
        return order is None, order or 0, child.created_at, len(child.identifier), child.identifier

    return sorted(siblings, key=place)


def matching(client: LinearClient, conditions: Mapping[str, object], limit: int) -> list[Issue] | Failure:
    query = (
        f"query Matching($filter: IssueFilter, {_PAGING}) {{ issues(filter: $filter, {_PAGED}) {_ISSUES} }}"
    )
    return client.all(Issue, "issues", query, {"filter": conditions}, limit)


def comment(client: LinearClient, comment_id: str) -> Comment | Failure:
    query = f"query Comment($id: String!) {{ comment(id: $id) {{ {COMMENT} }} }}"
    return client.one(Comment, "comment", query, {"id": comment_id})


def comments(client: LinearClient, issue_id: str) -> list[Comment] | Failure:
    """Oldest first."""
    query = (
        f"query Comments($id: String!, {_PAGING}) {{ issue(id: $id) {{"
        f" comments({_PAGED}) {{ nodes {{ {COMMENT} }} {PAGE_INFO} }} }} }}"
    )
    found = client.all(Comment, "issue.comments", query, {"id": issue_id})
    return found if isinstance(found, Failure) else sorted(found, key=lambda one: one.created_at)
