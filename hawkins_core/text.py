"""Making stored text safe to normalize, and to place in a line of output."""

import re
import unicodedata
from typing import Literal

# Control characters (which hold terminal escapes), line separators and bidirectional overrides.
_UNSAFE = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069"
_UNSAFE_CHARACTER = re.compile(f"[{_UNSAFE}]")
_BREAK = re.compile(f"\r\n|[\n\t{_UNSAFE}]")
# Thirty characters that are, or could turn into, combining marks. No language stacks so many.
_MANY_MARKS = re.compile(r"((?:[^\w\x00-\x7f]|[\uff9e\uff9f]){30})")


def normalized(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """In pieces, because Python sorts a run of marks in quadratic time, and stops every thread for it."""
    if text.isascii():
        return text
    return "".join(unicodedata.normalize(form, piece) for piece in _MANY_MARKS.split(text))


def one_line(text: str) -> str:
    """`text` with a space for each line break or control character, so that it cannot forge a row."""
    return _BREAK.sub(" ", text)


def printable(text: str) -> str:
    """`text` with its lines and tabs, and nothing that a terminal would obey."""
    return _UNSAFE_CHARACTER.sub("\ufffd", text.replace("\r\n", "\n"))
