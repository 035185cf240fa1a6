"""The key and the team, from the settings or from the predecessor's `linear.json`."""

import subprocess
from pathlib import Path

from pydantic import BaseModel, ValidationError

from hawkins_core.errors import SettingsError
from hawkins_core.predecessor import openclaw_folder
from hawkins_core.settings import Settings

_OP_SECONDS = 60  # it may be waiting for a fingerprint


class LinearFile(BaseModel, frozen=True, str_strip_whitespace=True):
    team_id: str | None = None
    team_key: str | None = None
    workspace_url_key: str | None = None
    api_key_secret_ref: str | None = None
    states: dict[str, str | None] = {}


def file_path() -> Path:
    return openclaw_folder() / "linear.json"


def read_file() -> LinearFile:
    """Empty if there is none."""
    path = file_path()
    try:
        return LinearFile.model_validate_json(path.read_text(encoding="utf-8-sig").strip() or "{}")
    except (FileNotFoundError, NotADirectoryError):
        return LinearFile()
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"]), first["msg"]])
    except (OSError, ValueError) as error:
        cause = str(error)
    raise SettingsError(f"cannot read {path} as UTF-8 JSON: {cause}. Mend it and try again.")


def configured_team(settings: Settings) -> str | None:
    """A team's key or UUID."""
    if team := (settings.linear_team or "").strip():
        return team
    file = read_file()
    return file.team_id or file.team_key or None


def required_team(settings: Settings) -> str:
    if team := configured_team(settings):
        return team
    raise SettingsError(
        f"no Linear team is set. Set LINEAR_TEAM to a team's key, or team_id in {file_path()}."
    )


def configured_key(settings: Settings) -> str | None:
    return settings.linear_api_key.get_secret_value() if settings.linear_api_key else None


def key_from_1password() -> str:
    """For `linear-ticket` alone: `op` may prompt, which no worker or server could answer."""
    reference = read_file().api_key_secret_ref
    if not reference:
        raise SettingsError(
            f"no Linear key is set. Set LINEAR_API_KEY, or api_key_secret_ref in {file_path()}."
        )
    if not reference.startswith("op://") or "\0" in reference:
        raise SettingsError(f"api_key_secret_ref in {file_path()} must start with op://. Mend it.")
    try:
        done = subprocess.run(
            ["op", "read", reference], capture_output=True, text=True, errors="replace", timeout=_OP_SECONDS
        )
    except OSError as error:
        cause = error.strerror
    except subprocess.TimeoutExpired:
        cause = f"no answer in {_OP_SECONDS} s"
    else:
        if done.returncode == 0 and done.stdout.strip():
            return done.stdout.strip()
        cause = done.stderr.strip()[:300] or "it printed no key"
    raise SettingsError(f"`op read` failed: {cause}. Sign in to the 1Password CLI, or set LINEAR_API_KEY.")
