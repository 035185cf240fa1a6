"""The `vecna` command. Each module of this package adds the verbs in its `app`."""

import typer

from hawkins_cli.shell import add_verbs, new_app, run


def build() -> typer.Typer:
    app = new_app(
        "vecna",
        "Memory that agents share. It talks to the server when VECNA_URL or VECNA_AUTH_TOKEN is set,"
        " and otherwise to the database.",
    )
    add_verbs(app, __name__)
    return app


def main() -> None:
    run(build())
