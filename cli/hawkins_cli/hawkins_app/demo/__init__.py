"""`hawkins demo`."""

import typer

app = typer.Typer()


@app.command()
def demo() -> None:
    """Kill a run, resume it, and brief the next with its lesson. It all happens in a scratch folder."""
    from hawkins_cli.hawkins_app.demo.story import tell

    tell()
