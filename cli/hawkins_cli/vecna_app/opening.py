"""Reaching memory, and the options that several verbs share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from vecna import Client, Hive

FragmentId = Annotated[str, typer.Argument(metavar="ID", help="The fragment's id.")]
AsAgent = Annotated[
    str | None, typer.Option("--as", metavar="AGENT", help="Act as this agent, and see only what it may see.")
]
Limit = Annotated[int | None, typer.Option("--limit", "-n", help="How many at most, up to 100.")]
Importance = Annotated[int | None, typer.Option("--importance", "-i", help="From 1 to 5.")]
KindOption = Annotated[
    str | None, typer.Option("--kind", "-k", help="fact, preference, decision, entity, procedure or note.")
]
ScopeOption = Annotated[
    str | None, typer.Option("--scope", help="Who may see it: fleet, private, or agents with commas between.")
]


@contextmanager
def open_memory(agent: str | None = None) -> "Iterator[Hive | Client]":
    """The server if one is named. There is no falling back: that would write to another database."""
    import vecna
    from hawkins_core.settings import Settings

    settings = Settings.load()
    is_remote = bool(settings.model_fields_set & {"vecna_url", "vecna_auth_token"})
    with vecna.Client(settings=settings) if is_remote else vecna.Hive.open(settings=settings) as memory:
        yield memory if agent is None else memory.as_agent(agent)


def parse_scope(text: str) -> str | list[str]:
    return (
        text if text in ("fleet", "private") else [name.strip() for name in text.split(",") if name.strip()]
    )
