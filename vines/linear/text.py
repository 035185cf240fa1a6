"""Fitting text to what Linear accepts."""

import re

TITLE_UNITS = 255
BODY_UNITS = 10_000


def clip(text: str, units: int) -> str:
    """At most `units` UTF-16 units, cut between characters, with no NUL or lone surrogate."""
    encoded = text[: units + 1].replace("\0", "\ufffd").encode("utf-16-le", errors="replace")
    if len(encoded) <= 2 * units:
        return encoded.decode("utf-16-le")
    return encoded[: 2 * (units - 1)].decode("utf-16-le", errors="ignore") + "…"


def quoted(text: str, units: int) -> str:
    """A Markdown code block that `text` cannot close, so that it shows no image and mentions nobody."""
    # Shortening long runs of backticks bounds the fence, and so the whole block.
    text = clip(re.sub("`{33,}", "`" * 32, text), units - 70)
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}\n{text}\n{fence}"
