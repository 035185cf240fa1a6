"""Recognising a text inside another from its digest alone, whatever its case and punctuation."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from hawkins_core.memory_keys import digest
from hawkins_core.text import normalized

_LONGEST = 40
_SHORTEST_WITHIN = 3  # forgetting "yes" must not silence every turn that holds the word
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W{_UNSPACED}]+")


def _folded(text: str) -> str:
    return normalized("NFKC", text).casefold()


def _words(text: str) -> list[str]:
    return _WORD.findall(_folded(text))


@dataclass(frozen=True, slots=True)
class Phrase:
    """A long text is known by its opening. The digest is a stored format."""

    words: int
    digest: str

    @classmethod
    def of(cls, text: str) -> "Phrase":
        words = _words(text)[:_LONGEST] or [text.strip()]
        return cls(len(words), digest(*words))


class Phrases:
    def __init__(self, phrases: Iterable[Phrase]):
        self._by_length: dict[int, set[str]] = defaultdict(set)
        for phrase in phrases:
            self._by_length[phrase.words].add(phrase.digest)

    def occur_in(self, text: str) -> bool:
        words = _words(text) or [text.strip()]
        return any(
            digest(*words[start : start + length]) in digests
            for length, digests in self._by_length.items()
            if length >= _SHORTEST_WITHIN or length == len(words)
            for start in range(len(words) - length + 1)
        )


def finder(texts: Sequence[str]) -> Callable[[str], bool]:
    """`Phrases.occur_in` for texts that are at hand, which lets it pass over most others without hashing."""
    phrases = Phrases(map(Phrase.of, texts))
    clues = {max(_words(text)[:_LONGEST], key=len, default="") for text in texts}

    def holds_one(text: str) -> bool:
        folded = _folded(text)
        return any(clue in folded for clue in clues) and phrases.occur_in(text)

    return holds_one
