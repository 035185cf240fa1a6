"""Finding secrets in text and replacing them, before the text is stored or sent."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_RULES = {
    "private-key": r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----[\s\S]*?(?:-----END [A-Z ]+-----|\Z)",
    "github-token": r"\bgh[pousr]_[A-Za-z0-9]{30,}",
    "linear-key": r"\blin_(?:api|oauth)_[A-Za-z0-9]{20,}",
}


@dataclass(frozen=True, slots=True)
class Redacted:
    text: str
    kinds: tuple[str, ...]
    """The kinds of secret that were replaced, each once. Empty when the text is unchanged."""


def redact(text: str, known: Iterable[str] = ()) -> Redacted:
    """Replace each secret with `[REDACTED:kind]`. `known` are exact values, from `Settings.secrets()`."""
    kinds = []
    for kind, pattern in (*(("configured-secret", re.escape(value)) for value in known), *_RULES.items()):
        text, count = re.subn(pattern, f"[REDACTED:{kind}]", text)
        if count:
            kinds.append(kind)
    return Redacted(text, tuple(dict.fromkeys(kinds)))
