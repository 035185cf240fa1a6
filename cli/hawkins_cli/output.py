"""Printing. Stored text is never taken for terminal markup or escape codes."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from hawkins_core.text import one_line

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_KEPT_WHOLE = ("id", "time")  # people copy these
_RAW_CONTROL = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # the ones that JSON leaves unescaped


def print_json(value: object) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False)
    print(_RAW_CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text))


def console(*, stderr: bool = False) -> "Console":
    """A console that prints strings as they are. Style with `rich.text.Text`."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def print_table(headings: Sequence[str], rows: Iterable[Sequence["str | Text"]]) -> None:
    """Aligned columns. In a pipe no row is wrapped, so that ids stay whole for grep."""
    from rich.table import Table

    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(heading, overflow="fold", no_wrap=heading in _KEPT_WHOLE)
    for row in rows:
        table.add_row(*(one_line(cell) if isinstance(cell, str) else cell for cell in row))
    out = console()
    if not out.is_terminal:
        out.width = 10_000
    out.print(table)
