"""Cutting long text into overlapping passages, each of which is indexed and embedded by itself."""

import re

UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese, Khmer
    "\u3005\u3041-\u30fa\u30fc-\u30ff\uac00-\ud7af"  # kana, Hangul
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Han
)
"""Scripts whose words are not told apart by spaces, as the inside of a character class."""

# About one token of a model: a word, a mark or an ideograph.
_UNIT = re.compile(rf"[^\W{UNSPACED}]{{1,16}}|\S")
_LENGTH = 128
_OVERLAP = 32


def passages(text: str) -> list[str]:
    """At least one. The last is as long as the others, so that no scrap outranks them by being short."""
    if len(text) <= _LENGTH:
        return [text]
    units = [unit.span() for unit in _UNIT.finditer(text)]
    last = len(units) - _LENGTH
    if last <= 0:
        return [text]
    starts = [*range(0, last, _LENGTH - _OVERLAP), last]
    return [text[units[start][0] : units[start + _LENGTH - 1][1]] for start in starts]
