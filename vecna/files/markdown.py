"""Cutting Markdown or plain text into sections, by heading."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt

# At four bytes a character, a part and its headings still fit a fragment.
_PART_LENGTH = 15_000
_HEADING_LENGTH = 200
_FRONT_MATTER = re.compile(r"---[ \t]*\n[\w-]+:.*?\n---[ \t]*$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Section:
    headings: tuple[str, ...]
    """Its own, after those that it is under."""
    body: str

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, (" > ".join(self.headings), self.body)))


def sections(text: str) -> Iterator[Section]:
    """A heading with no text of its own appears only in the sections under it, if it has any."""
    lines = text.split("\n")
    trail: list[tuple[int, str]] = []
    start = 0
    for level, title, (first, after) in [*_headings(text), (0, "", (len(lines), 0))]:
        body = "\n".join(line.rstrip() for line in lines[start:first]).strip("\n")
        if body or (trail and level <= trail[-1][0]):
            yield from (Section(tuple(title for _, title in trail if title), part) for part in _parts(body))
        trail = [*(entry for entry in trail if entry[0] < level), (level, title)]
        start = after


def _headings(text: str) -> Iterator[tuple[int, str, tuple[int, int]]]:
    """The level, title and lines of each. A `#` in a code block or a quotation is none."""
    if front := _FRONT_MATTER.match(text):  # its closing line would underline it as a heading
        text = "\n" * front[0].count("\n") + text[front.end() :]
    tokens = MarkdownIt("commonmark").disable("inline").parse(text)
    for place, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            title = " ".join(tokens[place + 1].content.split())
            if len(title) <= _HEADING_LENGTH:  # a longer one is a paragraph above a rule
                yield int(token.tag[1]), title, (token.map[0], token.map[1])


def _parts(body: str) -> Iterator[str]:
    """Cut at the last paragraph, line or word that fits."""
    start = 0
    while len(body) - start > _PART_LENGTH:
        end = start + _PART_LENGTH
        breaks = (body.rfind(gap, end - _PART_LENGTH // 2, end) for gap in ("\n\n", "\n", " "))
        cut = next((place for place in breaks if place > 0), end)
        yield body[start:cut].strip("\n")
        start = cut
    yield body[start:].strip("\n")
