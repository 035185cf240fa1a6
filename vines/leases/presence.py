"""A locked file for each lease, by which the holder's own host knows at once that it died."""

import fcntl
import os
import struct
import time
from contextlib import suppress
from pathlib import Path

from hawkins_core.errors import SettingsError
from hawkins_core.settings import Settings

_SPAN = struct.Struct("dd")
_SWEPT_AFTER_SECONDS = 86_400


def _folder(settings: Settings) -> Path:
    return settings.hawkins_home / "leases"


class Presence:
    """The kernel drops the lock when the process ends, however it ends."""

    def __init__(self, settings: Settings, token: str) -> None:
        self._path = _folder(settings) / token
        try:
            if not self._path.parent.is_dir():
                settings.home()
                self._path.parent.mkdir(exist_ok=True)
            self._file = self._path.open("xb", buffering=0)
        except OSError as error:
            raise SettingsError(
                f"cannot write in {self._path.parent}: {error.strerror}. Point HAWKINS_HOME at your own."
            ) from None
        fcntl.flock(self._file, fcntl.LOCK_EX)

    def renew(self, since: float, until: float) -> None:
        """Note the lease on the monotonic clock. SQLite's time is the wall clock, which can jump."""
        # After a full disk, or a release in between, the database's time decides.
        with suppress(OSError, ValueError):
            os.pwrite(self._file.fileno(), _SPAN.pack(since, until), 0)

    def close(self, *, released: bool) -> None:
        """A file that stays behind, unlocked, lets the next holder take an unreleased lease at once."""
        if released:
            self._path.unlink(missing_ok=True)
        self._file.close()


def is_alive(settings: Settings, token: str) -> bool | None:
    """True for a holder that still renews, False for a dead one, and None where the file proves neither."""
    try:
        with (_folder(settings) / token).open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                since, until = _SPAN.unpack(file.read())
                return True if since <= time.monotonic() < until else None
            return False
    except (OSError, struct.error):
        return None


def forget(settings: Settings, token: str) -> None:
    with suppress(OSError):
        (_folder(settings) / token).unlink()


def sweep(settings: Settings) -> None:
    """Delete what holders that died long ago left behind. Their leases have run out, which says as much."""
    long_ago = time.time() - max(_SWEPT_AFTER_SECONDS, settings.vines_lease_seconds)
    for path in _folder(settings).glob("*"):
        with suppress(OSError):
            if path.stat().st_mtime < long_ago and is_alive(settings, path.name) is False:
                path.unlink()
