"""The `vecna` command. Each module of this package adds the verbs in its `app`."""

import pkgutil
from importlib import import_module

import typer

from hawkins_cli.shell import new_app, run


def build() -> typer.Typer:
    app = new_app(
        "vecna",
        "Memory that agents share. It talks to the server when VECNA_URL or VECNA_AUTH_TOKEN is set,"
        " and otherwise to the database.",
    )
    for module in pkgutil.iter_modules(__path__):
        if verbs := getattr(import_module(f"{__name__}.{module.name}"), "app", None):
            app.add_typer(verbs)
    return app


def main() -> None:
    run(build())
