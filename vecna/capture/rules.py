"""Which sentences of a user's turn are worth keeping. The rules are for English, and prefer to miss."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

MOST_PER_TURN = 3
LONGEST = 600


@dataclass(frozen=True, slots=True)
class Statement:
    kind: str
    content: str
    requested: bool = False
    """The user asked for it to be remembered."""


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source.replace("'", "['\u2019]"), re.IGNORECASE)


_FILLER = r"(?:(?:please|ok|okay|also|and|so|oh|well|now|hey|btw|by the way|actually|thanks|fyi)[,:]? ){0,4}"
_REQUEST = _pattern(
    rf"{_FILLER}(?:(?P<polite>(?:can|could|would|will) you (?:please )?)|I (?:want|need|'d like) you to )?"
    r"(?:remember|memori[sz]e|(?:don't|do not|never) forget|(?:keep|bear) (?:this |that )?in mind"
    r"|make a note(?: of)?|for future reference|(?:save|store|add) (?:this|that) (?:to|in) (?:your )?memory)"
    r"(?: (?:this|that|it|the following)(?: for (?:later|me|next time))?(?=\W*$|[:,]| -)| that)?"
    r"(?:,? please)?(?:[.!?]*$|\s*[:,\uff1a\u2014]\s*|\s+-\s+|\s+)(?P<rest>.*)"
)
_TRAILING_REQUEST = _pattern(
    r"(?P<rest>.+?)[,;\u2014-] ?(?:so |and )?(?:please )?remember (?:this|that)[.!]*$"
)
_REMINISCENCE = _pattern(r"(?:when|what|how|why|who|where|the time|me)\b")
_CONTINUATION = _pattern(r"(?:it|its|they|their|he|she|his|her)\b")
_KINDS = {
    "preference": _pattern(
        rf"{_FILLER}(?:(?:I|we)(?: (?:really|generally|usually|strongly|much))? "
        r"(?:prefer|dislike|hate|can't stand|(?:don't|do not) like|like|love|(?:always|never) (?:use|want))"
        r" (?!(?:it|this|that|these|those|you|your|what|how|the way)\b)"
        r"|(?:my|our) (?:preference|preferred|favou?rite)\b"
        r"|(?:always|never) (?!(?:mind|again|heard|seen|been|thought|knew|a|the|\w+[^e]ed)\b)\w+ "
        r"|(?:from now on|going forward|in (?:the )?future),? \w"
        r"|my name is \w|call me (?!at|on|when|back|if)\w)"
    ),
    "decision": _pattern(
        rf"{_FILLER}(?:(?:I|we)(?:'ve| have)? (?:decided|agreed|chose|chosen|settled on|standardi[sz]ed on) "
        r"|(?:we|I)(?:'re| are|'m| am) (?:going with|sticking with|switching to) "
        r"|(?:we'll|we will|let's) (?:go with|stick with|standardi[sz]e on) |we(?:'ll| will) use "
        r"|(?:the |our |final )?decision(?: is|:) |(?:the|our|my) (?:\w+ ){1,3}is (?:called|named) (?!(?:by|"
        r"from|when|in|on|with|after|before|twice|once|every|too)\b))"
    ),
}
_PASSING = _pattern(
    r"\b(?:for now|today|tonight|this time|just this once|right now|maybe|perhaps|not sure)\b"
    r"|\b(?:with|on|use) (?:it|this|that|that one|this one)\W*$"
)
_NOT_THE_USERS = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|^[ \t]*>[^\n]*", re.DOTALL | re.MULTILINE)
_BULLET = re.compile(r"(?:[-*\u2022]|\d{1,2}[.)]) +")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[ei]\.[ge]\.)(?<!\b(?:Dr|Mr|Ms|vs|St)\.)(?<!\bMrs\.) +")


def sentences(line: str) -> list[str]:
    return _SENTENCE_END.split(line)


def statements(text: str, earlier: Callable[[], str | None] = lambda: None) -> list[Statement]:
    """Requests first. A bare "remember this" means what stands beside it, or else `earlier()`."""
    lines = [" ".join(line.split()) for line in _NOT_THE_USERS.sub("", text).splitlines()]
    lines = [line for line in lines if line]
    found = [Statement(_kind(each) or "fact", each, True) for each in _requested(lines, earlier)]
    for line in lines:
        for sentence in sentences(_unbulleted(line)):
            is_standing = not sentence.endswith(("?", ":")) and not _PASSING.search(sentence)
            if is_standing and (kind := _kind(sentence)) and not _request(sentence):
                found.append(Statement(kind, sentence))
    distinct: dict[str, Statement] = {}
    for each in found:
        if len(each.content) <= LONGEST and any(map(str.isalnum, each.content)):
            distinct.setdefault(spelling(each.content), each)
    return list(distinct.values())[:MOST_PER_TURN]


def spelling(content: str) -> str:
    """Equal for one sentence typed twice. Case within it counts: `rm -R` is not `rm -r`."""
    content = " ".join(content.split()).rstrip(".!")
    return content[:1].lower() + content[1:]


def _kind(sentence: str) -> str | None:
    return next((kind for kind, pattern in _KINDS.items() if pattern.match(sentence)), None)


def _unbulleted(line: str) -> str:
    return line[bullet.end() :] if (bullet := _BULLET.match(line)) else line


def _request(sentence: str) -> re.Match[str] | None:
    match = _REQUEST.match(sentence) or _TRAILING_REQUEST.match(sentence)
    if not match or (sentence.endswith("?") and not match.groupdict().get("polite")):
        return None
    is_introduced = sentence[: match.start("rest")].rstrip().endswith((":", "that"))
    return None if _REMINISCENCE.match(match["rest"]) and not is_introduced else match


def _requested(lines: list[str], earlier: Callable[[], str | None]) -> Iterator[str]:
    parts = [(row, part) for row, line in enumerate(lines) for part in sentences(_unbulleted(line))]
    for place, (row, sentence) in enumerate(parts):
        if not (match := _request(sentence)):
            continue
        following = parts[place + 1 : place + 1 + MOST_PER_TURN]
        after = [(line, part) for line, part in following if not part.endswith("?")]
        if rest := match["rest"].rstrip("?"):
            goes_on = after and after[0][0] == row and _CONTINUATION.match(after[0][1])
            rest = f"Remember {rest}" if rest.startswith("to ") else rest
            yield f"{rest} {after[0][1]}" if goes_on else rest
        elif after and (sentence.endswith(":") or not place):
            listed = [part for line, part in after if _BULLET.match(lines[line])]
            yield from listed or [after[0][1]]
        elif referred := (parts[place - 1][1] if place else earlier()):
            yield referred
