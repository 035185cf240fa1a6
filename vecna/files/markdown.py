"""Cutting Markdown or plain text into sections, by heading."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

# At four bytes a character, a part and its headings still fit a fragment.
_PART_LENGTH = 15_000
_HEADING_LENGTH = 200
_OUTLINED_LINES = 250_000
_STEPS_A_LINE = 8  # ordinary documents take one or two
_SPARE_STEPS = 100_000
_FRONT_MATTER = re.compile(r"---[ \t]*\n[\w-]+:.*?\n---[ \t]*$", re.DOTALL | re.MULTILINE)

_Heading = tuple[int, str, tuple[int, int]]
"""Its level, its title and its range of lines."""


@dataclass(frozen=True, slots=True)
class Section:
    headings: tuple[str, ...]
    """Its own, after those that it is under."""
    body: str

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, (" > ".join(self.headings), self.body)))


def sections(text: str) -> Iterator[Section]:
    """A heading with no text of its own appears only in the sections under it, if it has any.

    Past the limits on lines and steps no more headings are looked for, and the rest is cut by length alone.
    """
    lines = text.split("\n")
    headings = _headings("\n".join(map(_abridged, lines[:_OUTLINED_LINES])))
    trail: list[tuple[int, str]] = []
    start = 0
    for level, title, (first, after) in [*headings, (0, "", (len(lines), 0))]:
        body = "\n".join(line.rstrip() for line in lines[start:first]).strip("\n")
        if body or (trail and level <= trail[-1][0]):
            yield from (Section(tuple(title for _, title in trail if title), part) for part in _parts(body))
        trail = [*(entry for entry in trail if entry[0] < level), (level, title)]
        start = after


def _abridged(line: str) -> str:
    """The parser's HTML patterns take memory for each attribute. The filler is too long to be a heading."""
    if len(line) <= _PART_LENGTH:
        return line
    return line[: _PART_LENGTH // 2] + "x" * (_HEADING_LENGTH + 1) + line[-_PART_LENGTH // 2 :]


def _headings(text: str) -> list[_Heading]:
    """A `#` in a code block or a quotation is none."""
    if front := _FRONT_MATTER.match(text):  # its closing line would underline it as a heading
        text = "\n" * front[0].count("\n") + text[front.end() :]
    outline = _Outline(_SPARE_STEPS + _STEPS_A_LINE * text.count("\n"))
    # An unclosed link definition takes quadratic time, and no heading depends on one.
    parser = MarkdownIt("commonmark").disable("reference")
    parser.block.ruler.before("code", "outline", outline.step, {"alt": ["paragraph", "blockquote", "list"]})
    with suppress(_OutOfSteps):
        outline.take(parser.block.parse(text, parser, {}, []) or [])
    return outline.headings


class _OutOfSteps(Exception):
    pass


@dataclass(slots=True)
class _Outline:
    """Keeps the parser within bounds: its tokens can take a thousand times the text's memory, and
    quotations that alternate with plain lines take it quadratic time."""

    steps_left: int
    headings: list[_Heading] = field(default_factory=list)

    def step(self, state: StateBlock, _start: int, _end: int, _silent: bool) -> bool:
        """A rule that matches nothing, tried before each block and at each line that might end one."""
        self.take(state.tokens)
        self.steps_left -= 1
        if self.steps_left < 0:
            raise _OutOfSteps
        return False

    def take(self, tokens: list[Token]) -> None:
        for token, following in pairwise(tokens):
            if token.type == "heading_open" and token.level == 0 and token.map:
                title = " ".join(following.content.split())
                if len(title) <= _HEADING_LENGTH:  # a longer one is a paragraph above a rule
                    self.headings.append((int(token.tag[1]), title, (token.map[0], token.map[1])))
        tokens.clear()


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
