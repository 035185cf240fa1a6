"""The `hawkins` command. Each module of this package adds the verbs in its `app`."""

import typer

from hawkins_cli.shell import add_verbs, new_app, run


def build() -> typer.Typer:
    app = new_app("hawkins", "Durable runs and shared memory for AI agents.")
    add_verbs(app, __name__)
    return app


def main() -> None:
    run(build())
