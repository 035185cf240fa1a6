"""Finding secrets in text and replacing them, before the text is stored or sent.

A rule needs a vendor's prefix, or a name that says "secret" beside a value that looks like one. Entropy
alone never counts: commit hashes, UUIDs and checksums are what technical notes are made of. Every
pattern runs in linear time, since the text comes from outside. SECURITY.md says why the rules are our own.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

_SHORTEST_KNOWN = 6  # a configured password such as "root" would take ordinary words with it
# No rule can match without one of these, and most text has none.
_CLUE = re.compile(r"\S{16}|://|(?i:pass|secret|token|key)", re.ASCII)
_START = r"(?<![A-Za-z0-9])"
_TOKENS = {
    "hawkins-token": r"hwk_[\w-]{20,}",
    "linear-key": r"lin_(?:api|oauth)_[A-Za-z0-9]{16,}",
    "github-token": r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}",
    "gitlab-token": r"gl(?:pat|ptt|rt|dt)-[\w-]{20,}",
    "api-key": r"sk-(?:ant|proj|svcacct|admin|or|live|test)-[\w-]{16,}|sk-[A-Za-z0-9]{20,}"
    r"|(?:gsk_|xai-|pplx-|hf_|r8_)[A-Za-z0-9]{30,}",
    "aws-key": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "google-key": r"AIza[\w-]{35,}|GOCSPX-[\w-]{28,}|ya29\.[\w-]{30,}",
    "slack-token": r"(?:xox[abeprs]|xapp)-\d[\w-]{10,}|hooks\.slack\.com/services/[A-Za-z0-9/]{20,}",
    "discord-webhook": r"discord(?:app)?\.com/api/webhooks/\d{10,20}/[\w-]{30,}",
    "stripe-key": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,}",
    "sendgrid-key": r"SG\.[\w-]{20,24}\.[\w-]{40,}",
    "package-token": r"npm_[A-Za-z0-9]{36,}|pypi-AgE[\w-]{50,}|dckr_pat_[\w-]{27,}",
    "cloud-token": r"do[opr]_v1_[a-f0-9]{64}|shp(?:at|ca|pa|ss)_[a-fA-F0-9]{32}|hv[sb]\.[\w-]{24,}"
    r"|ops_eyJ[\w+/=-]{40,}|tskey-[a-z]{3,10}-[\w-]{20,}|AGE-SECRET-KEY-1[A-Z0-9]{58}",
    "telegram-token": r"\d{8,10}:AA[\w-]{33}",
    "jwt": r"(?<![_-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,}",
}
_NOT_A_CURSOR = "".join(f"(?<!{word})(?<!{word}_)" for word in ("page", "next", "continuation", "sync"))
_NAME = (
    rf"(?:pass(?:word|wd|phrase)|secret|{_NOT_A_CURSOR}token"
    r"|(?:api|access|secret|private|account|auth)[_ -]?key)(?:[_-]?(?:id|value))?"
)
_REFERENCE = re.compile(
    r"""[$<{%\[(*~/`]|\.{1,3}/|\w+://   # a variable, placeholder, path or address
    |[A-Z]+(?:_[A-Z0-9]+)+$             # the name of a variable
    |[A-Za-z_][\w.]*[(\[]|[a-z_]+(?:\.[a-z_0-9]+)+$   # code
    |(?i:.*(?:your|example|xxxx|redacted|changeme))""",
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Redacted:
    text: str
    kinds: tuple[str, ...]
    """The kinds of secret that were replaced, each once. Empty when the text is unchanged."""


@dataclass(frozen=True, slots=True)
class _Rule:
    kind: str
    pattern: re.Pattern[str]
    """Its group `secret` is what goes."""
    confirms: Callable[[str], bool] = bool


def redact(text: str, known: Iterable[str] = ()) -> Redacted:
    """Replace each secret with `[REDACTED:kind]`. `known` are exact values, from `Settings.secrets()`."""
    kinds = []
    for value in sorted(known, key=len, reverse=True):
        if len(value) >= _SHORTEST_KNOWN and value in text:
            text = text.replace(value, "[REDACTED:configured-secret]")
            kinds.append("configured-secret")
    for rule in _rules() if _CLUE.search(text) else ():
        pieces, position = [], 0
        for match in rule.pattern.finditer(text):
            if rule.confirms(match["secret"]):
                pieces += [text[position : match.start("secret")], f"[REDACTED:{rule.kind}]"]
                position = match.end("secret")
                kinds.append(rule.kind)
        text = "".join([*pieces, text[position:]])
    return Redacted(text, tuple(dict.fromkeys(kinds)))


def _is_literal(value: str) -> bool:
    return not _REFERENCE.match(value) and value.lower() not in ("password", "passwd", "pass", "secret")


def _looks_chosen(value: str) -> bool:
    """Not a plain word or number, as in "password: required" and "token=4096"."""
    plain = value.replace("-", "").replace("_", "")
    return _is_literal(value) and not plain.isdigit() and (not plain.isalpha() or len(value) >= 24)


def _looks_generated(value: str) -> bool:
    return _is_literal(value) and any(c.isdigit() for c in value) and any(c.isalpha() for c in value)


@cache
def _rules() -> tuple[_Rule, ...]:
    def rule(kind: str, pattern: str, confirms: Callable[[str], bool] = bool) -> _Rule:
        return _Rule(kind, re.compile(pattern, re.ASCII), confirms)

    return (
        rule(
            "private-key",
            r"(?P<secret>-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----(?:\s|\\[nr])*+"
            r"(?:[\w-]{1,20}: [^\n]{0,80}\s++){0,4}[A-Za-z0-9+/=]{16}(?:[A-Za-z0-9+/=\s]|\\[nr])*+"
            r"(?:-----END [A-Z ]{0,40}-----)?)",
        ),
        *(rule(kind, f"{_START}(?P<secret>{pattern})") for kind, pattern in _TOKENS.items()),
        rule("password", r"://[^\s:/@]{0,100}:(?P<secret>[^\s/]{1,200})@[\w\[]", _is_literal),
        rule("bearer-token", r"\b(?:[Bb]earer|Basic) (?P<secret>[\w.~+/=-]{16,})", _looks_generated),
        rule(
            "credential",
            rf"""(?i:{_NAME})["']?\s{{0,3}}(?:=>?|:=?)\s{{0,3}}["']?(?P<secret>[^\s"',;&]{{6,}}(?<![.)]))""",
            _looks_chosen,
        ),
        rule(
            "credential",
            rf"""(?i:{_NAME}(?: is| was)?) ["'`]?(?P<secret>[^\s"'`,;]{{16,}}(?<![.)]))""",
            _looks_generated,
        ),
        rule(
            "password",
            r"""(?i:(?:password|passphrase) (?:is|was)|--password) ["'`]?"""
            r"""(?P<secret>[^\s"'`,;]{6,}(?<![.)]))""",
            _looks_generated,
        ),
    )
