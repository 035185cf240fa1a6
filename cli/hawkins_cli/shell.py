"""What every command shares: `--version`, and errors as one line and an exit status."""

import io
import logging
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from hawkins_core.errors import HawkinsError
from hawkins_core.text import printable
from hawkins_core.version import VERSION

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class _Verbs(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Each verb with its whole first sentence, which Typer would cut at the end of the line."""
        shown = {name: verb for name, verb in self.commands.items() if not verb.hidden}
        with formatter.section("Commands"):
            formatter.write_dl([(name, verb.get_short_help_str(sys.maxsize)) for name, verb in shown.items()])


def new_app(name: str, summary: str) -> typer.Typer:
    app = typer.Typer(
        name=name,
        cls=_Verbs,
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they would print local variables, secrets among them
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )

    @app.callback()
    def options(
        version: Annotated[
            bool, typer.Option("--version", "-V", callback=_version, is_eager=True, help="Print the version.")
        ] = False,
    ) -> None:
        pass

    return app


def _version(asked: bool) -> None:
    if asked:
        print(VERSION)
        raise typer.Exit


def run(app: typer.Typer, arguments: list[str] | None = None) -> None:
    """Run a command and exit. Output is UTF-8 in every locale, as the predecessor's was."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("warning: %(message)s"))
    logging.getLogger("hawkins").addHandler(handler)
    try:
        app(arguments, prog_name=app.info.name)
    except HawkinsError as error:
        print(f"error: {printable(str(error))} [{error.code}]", file=sys.stderr)
        sys.exit(error.exit_status)
