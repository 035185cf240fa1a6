"""The `linear-ticket` command: Linear issues from a shell, printed as JSON."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Annotated

import typer

from hawkins_cli.output import print_json
from hawkins_cli.shell import new_app, run

if TYPE_CHECKING:
    from vines.linear.tickets import Tickets

Reference = Annotated[str, typer.Argument(metavar="REF", help="An identifier such as ENG-42, or a UUID.")]
Description = Annotated[str | None, typer.Option(help="The description, in Markdown.")]
Parent = Annotated[str | None, typer.Option(metavar="REF", help="The parent issue.")]
State = Annotated[str | None, typer.Option(help="A workflow state, such as in_progress or 'In Progress'.")]


def _tickets() -> "AbstractContextManager[Tickets]":
    from vines.linear.tickets import open_tickets

    return open_tickets()


def create(
    title: Annotated[str, typer.Option(help="The title.")],
    description: Description = None,
    parent: Parent = None,
    state: State = None,
) -> None:
    """Create an issue in the configured team."""
    with _tickets() as tickets:
        print_json(tickets.create(title, description=description, parent=parent, state=state))


def update(
    reference: Reference,
    state: State = None,
    title: Annotated[str | None, typer.Option(help="The new title.")] = None,
    description: Description = None,
) -> None:
    """Change an issue's state, title or description."""
    with _tickets() as tickets:
        print_json(tickets.update(reference, state=state, title=title, description=description))


def comment(reference: Reference, body: Annotated[str, typer.Option(help="The text, in Markdown.")]) -> None:
    """Comment on an issue."""
    with _tickets() as tickets:
        print_json(tickets.comment(reference, body))


def get(reference: Reference) -> None:
    """Show an issue with its description, children and comments."""
    with _tickets() as tickets:
        print_json(tickets.get(reference))


def list_issues(
    state: State = None,
    parent: Parent = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="How many at most.")] = 50,
) -> None:
    """List the team's issues, or a parent's children, newest first."""
    with _tickets() as tickets:
        print_json(tickets.matching(state=state, parent=parent, limit=limit))


def build() -> typer.Typer:
    app = new_app("linear-ticket", "Create, change and read Linear issues.")
    for verb in (create, update, comment, get):
        app.command()(verb)
    app.command("list")(list_issues)
    return app


def main() -> None:
    run(build())
