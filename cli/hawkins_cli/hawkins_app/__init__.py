"""The `hawkins` command. Its help lists the verbs in the order in which a new user needs them."""

import typer

from hawkins_cli.hawkins_app import demo, mcp, recover, running, runs, setup, token
from hawkins_cli.shell import new_app, run


def build() -> typer.Typer:
    app = new_app("hawkins", "Durable runs and shared memory for AI agents.")
    for module in (setup, demo, running, runs, recover, mcp, token):
        app.add_typer(module.app)
    return app


def main() -> None:
    run(build())
