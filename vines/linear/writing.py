"""The mutations that Hawkins sends. Each can be repeated, because the caller chooses the ids (UUID v4)."""

from collections.abc import Mapping, Sequence

from vines.linear import reading
from vines.linear.client import LinearClient
from vines.linear.models import COMMENT, ISSUE, Comment, Issue, Shape
from vines.linear.replies import Failure

Fields = Mapping[str, object]


class _Batch(Shape):
    issues: list[Issue]


def create_issue(client: LinearClient, fields: Fields) -> Issue | Failure:
    query = (
        "mutation CreateIssue($input: IssueCreateInput!) {"
        f" issueCreate(input: $input) {{ success issue {{ {ISSUE} }} }} }}"
    )
    made = client.one(Issue, "issueCreate.issue", query, {"input": fields})
    return reading.issue(client, str(fields["id"])) if _is_conflict(made) else made


def create_issues(client: LinearClient, batch: Sequence[Fields]) -> list[Issue] | Failure:
    """Up to 50, all or none. After a conflict, those of them that exist."""
    query = (
        "mutation CreateIssues($input: IssueBatchCreateInput!) {"
        f" issueBatchCreate(input: $input) {{ success issues {{ {ISSUE} }} }} }}"
    )
    made = client.one(_Batch, "issueBatchCreate", query, {"input": {"issues": batch}})
    if _is_conflict(made):
        return reading.issues(client, [str(fields["id"]) for fields in batch])
    return made if isinstance(made, Failure) else made.issues


def update_issue(client: LinearClient, reference: str, fields: Fields) -> Issue | Failure:
    query = (
        "mutation UpdateIssue($id: String!, $input: IssueUpdateInput!) {"
        f" issueUpdate(id: $id, input: $input) {{ success issue {{ {ISSUE} }} }} }}"
    )
    return client.one(Issue, "issueUpdate.issue", query, {"id": reference, "input": fields})


def create_comment(client: LinearClient, comment_id: str, issue_id: str, body: str) -> Comment | Failure:
    query = (
        "mutation CreateComment($input: CommentCreateInput!) {"
        f" commentCreate(input: $input) {{ success comment {{ {COMMENT} }} }} }}"
    )
    fields = {"id": comment_id, "issueId": issue_id, "body": body}
    made = client.one(Comment, "commentCreate.comment", query, {"input": fields})
    return reading.comment(client, comment_id) if _is_conflict(made) else made


def _is_conflict(outcome: object) -> bool:
    return isinstance(outcome, Failure) and outcome.cause == "conflict"
