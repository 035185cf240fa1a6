"""The operator's token for a server that was given none. Clients on the same machine read it too."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from hawkins_core.errors import SettingsError
from hawkins_core.settings import Settings

PREFIX = "hwk_"
"""Marks the tokens that Hawkins makes, so that redaction can spot them."""


def new_token() -> str:
    return PREFIX + secrets.token_urlsafe(32)


def path(settings: Settings) -> Path:
    return settings.hawkins_home / "token"


def read(settings: Settings) -> str | None:
    file = path(settings)
    try:
        token = file.read_text(encoding="utf-8-sig", errors="replace").strip()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise SettingsError(f"cannot read {file}: {error.strerror}. Or set VECNA_AUTH_TOKEN.") from None
    if not (token and token.isascii() and token.isprintable()):
        raise SettingsError(f"{file} does not hold a token. Delete it, and `vecna serve` will make another.")
    return token


def read_or_create(settings: Settings) -> str:
    """Servers that start together agree, because the file appears whole and is never replaced."""
    file = path(settings)
    try:
        if not file.exists():
            with tempfile.NamedTemporaryFile("w", dir=settings.home(), prefix=".token-") as draft:
                print(new_token(), file=draft, flush=True)
                os.fsync(draft.fileno())
                with suppress(FileExistsError):
                    os.link(draft.name, file)
        file.chmod(0o600)
    except OSError as error:
        raise SettingsError(f"cannot write {file}: {error.strerror}. Or set VECNA_AUTH_TOKEN.") from None
    return read(settings) or read_or_create(settings)
