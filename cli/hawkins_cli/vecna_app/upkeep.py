"""The verbs that look after memory as a whole: stats, bind and prune."""

from typing import Annotated

import typer

from hawkins_cli.output import print_json, print_table
from hawkins_cli.shell import JsonFlag
from hawkins_cli.vecna_app.opening import AsAgent, open_memory
from hawkins_cli.vecna_app.showing import show_result, wants_json
from hawkins_core.errors import InvalidInput

app = typer.Typer()


@app.command()
def stats(as_agent: AsAgent = None, as_json: JsonFlag = False) -> None:
    """Show counts, topics, the embedder and pending work."""
    with open_memory(as_agent) as memory:
        figures = memory.stats()
    if wants_json(as_json):
        print_json(figures)
        return
    single = {name: value for name, value in figures.items() if isinstance(value, int | str)}
    print_table(("memory", ""), ((name, str(value)) for name, value in single.items()))
    for name in ("kinds", "agents", "topics"):
        if figures[name]:
            print()
            print_table((name, ""), ((key, f"{count:,}") for key, count in figures[name].items()))


@app.command()
def bind(
    agent: Annotated[
        str | None, typer.Option("--agent", "-a", help="Instead of the default for all.")
    ] = None,
    project: Annotated[str | None, typer.Option("--project", "-p", help="The project to work in.")] = None,
    user: Annotated[str | None, typer.Option("--user", "-u", help="The user to work for.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove the binding.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Set the project and user that agents work in, and list the bindings."""
    is_named = project is not None or user is not None
    if clear and is_named:
        raise InvalidInput("--clear takes no --project or --user")
    with open_memory(agent_flag="--agent") as memory:
        if clear:
            memory.unbind(agent)
        elif is_named:
            memory.bind(agent=agent, project=project, user=user)
        bindings = [memory.binding(agent)] if agent else memory.bindings()
    if wants_json(as_json):
        print_json({"bindings": [binding.to_json() for binding in bindings]})
    else:
        rows = ((each.agent or "(default)", each.project, each.user) for each in bindings)
        print_table(("agent", "project", "user"), rows)


@app.command()
def prune(as_json: JsonFlag = False) -> None:
    """Erase the fragments whose time to live has ended."""
    with open_memory() as memory:
        count = memory.prune()
    show_result({"pruned": count}, as_json, f"Erased: {count:,}.")
