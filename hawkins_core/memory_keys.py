"""The keys under which memory is filed. They are a stored format: a change here needs a migration."""

import hashlib
import unicodedata
from collections.abc import Iterable

OPERATOR_KEY = "*"
_STROKES = str.maketrans("øłđħŧ", "oldht")  # accented letters that Unicode does not take apart


def fold_topic(topic: str) -> str:
    """Without letter case, Latin accents or trailing spaces. Marks in other scripts make other letters."""
    if topic.isascii():
        return topic.lower().rstrip(" ")
    kept: list[str] = []
    for character in unicodedata.normalize("NFD", topic.casefold()).translate(_STROKES):
        is_accent = "\u0300" <= character <= "\u036f"
        if not (is_accent and kept and unicodedata.name(kept[-1], "").startswith("LATIN")):
            kept.append(character)
    return unicodedata.normalize("NFC", "".join(kept)).rstrip(" ")


def fold_ticket(ticket: str) -> str:
    return ticket.casefold().rstrip(" ")


def digest(*parts: str) -> str:
    """32 hexadecimal digits. No part may hold a NUL, which separates them."""
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=16).hexdigest()


def fleet_key(project: str, user: str) -> str:
    return digest(project, user)


def agent_key(project: str, user: str, agent: str) -> str:
    return digest(project, user, agent)


def shelves(keys: Iterable[str], topic: str, ticket: str | None) -> list[int]:
    """For each audience key, the number of the topic's shelf, and then that of the ticket's within it."""
    folded = fold_topic(topic)
    places = [(folded,), (folded, fold_ticket(ticket))] if ticket else [(folded,)]
    return [int(digest(key, *place)[:16], 16) - 2**63 for key in keys for place in places]
