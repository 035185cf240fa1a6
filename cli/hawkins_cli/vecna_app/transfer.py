"""The verbs that move memory in and out: index, import and export."""

import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from hawkins_cli.shell import JsonFlag
from hawkins_cli.vecna_app.opening import AsAgent, ScopeOption, open_memory, parse_scope
from hawkins_cli.vecna_app.showing import progress_bar, say, show_result
from hawkins_core.errors import InvalidInput

if TYPE_CHECKING:
    from vecna import Client, Hive

app = typer.Typer()


@app.command()
def index(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A file, or a folder of Markdown and text.")],
    topic: Annotated[str | None, typer.Option("--topic", "-t", help="Instead of each file's name.")] = None,
    source_agent: Annotated[
        str | None, typer.Option("--source-agent", "-a", help="The author (docs).")
    ] = None,
    scope: ScopeOption = None,
    as_agent: AsAgent = None,
    as_json: JsonFlag = False,
) -> None:
    """Store documents by heading. A second run touches only what changed."""
    from vecna.files.documents import index_path

    audience = None if scope is None else parse_scope(scope)
    with open_memory(as_agent) as memory:
        with progress_bar("indexing") as progress:
            indexed = index_path(
                memory, path, topic=topic, source_agent=source_agent, scope=audience, progress=progress
            )
        _finish(memory, indexed.to_json(), as_json)


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="JSON Lines, or - for standard input.")],
    as_json: JsonFlag = False,
) -> None:
    """Store the fragments of an export. Safe to repeat."""
    from vecna.files.jsonl import import_file

    with open_memory() as memory:
        with progress_bar("importing") as progress:
            imported = import_file(memory, "/dev/stdin" if file == Path("-") else file, progress=progress)
        _finish(memory, imported.to_json(), as_json)


def _finish(memory: "Hive | Client", counts: dict[str, int], as_json: bool) -> None:
    with progress_bar("embedding") as progress:
        pending = memory.catch_up(progress=progress)
    summary = ", ".join(f"{name}: {count:,}" for name, count in counts.items())
    show_result(counts | {"pendingEmbeddings": pending}, as_json, summary)
    if counts["held"]:
        say(f"note: {counts['held']} held for `vecna review`")


@app.command()
def export(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Instead of standard output.")
    ] = None,
    as_agent: AsAgent = None,
) -> None:
    """Write every version of every fragment, as JSON Lines."""
    with open_memory(as_agent) as memory, _destination(output) as file:
        count = 0
        for count, fragment in enumerate(memory.export(), start=1):
            file.write(_json_line(fragment.to_json()))
            if count % 10_000 == 0:
                say(f"exporting: {count:,} so far")
    say(f"exported: {count:,}")


def _json_line(value: object) -> str:
    """With every character escaped that a terminal would obey, or another reader take for a line's end."""
    text = json.dumps(value, ensure_ascii=False)
    return (text if text.isprintable() else json.dumps(value)) + "\n"


@contextmanager
def _destination(path: Path | None) -> Iterator[IO[str]]:
    """A file for its owner alone, which takes the place of an earlier export only once it is whole."""
    if path is None or path == Path("-"):
        yield sys.stdout
        return
    try:
        if path.exists() and not path.is_file():
            with path.open("w", encoding="utf-8") as device:
                yield device
            return
        target = path.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".vecna-export-") as folder:
            (draft := Path(folder, "export")).touch(0o600)
            with draft.open("w", encoding="utf-8") as file:
                yield file
            draft.replace(target)
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}", code="bad_file") from None
