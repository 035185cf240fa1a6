"""The database settings of the TypeScript plugin that Hawkins replaces."""

import os
from pathlib import Path
from typing import Any

from hawkins_core.errors import SettingsError
from hawkins_core.settings import Settings

PLUGIN_ID = "openclaw-hawkins"


def openclaw_folder() -> Path:
    return Path(os.environ.get("OPENCLAW_STATE_DIR") or "~/.openclaw").expanduser()


def openclaw_config_file() -> Path:
    return Path(os.environ.get("OPENCLAW_CONFIG_PATH") or openclaw_folder() / "openclaw.json").expanduser()


def read_openclaw_config() -> dict[str, Any]:
    """OpenClaw's configuration, which is JSON5. Empty if there is none."""
    import json5

    path = openclaw_config_file()
    try:
        config = json5.loads(path.read_text(encoding="utf-8-sig").strip() or "{}")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise SettingsError(f"cannot read {path} as UTF-8 JSON5: {error}. Mend it and try again.") from None
    if not isinstance(config, dict):
        raise SettingsError(f"{path} must hold a JSON object. Mend it and try again.")
    return config


def predecessor_database() -> dict[str, str]:
    """The plugin's `mariadb.{url,user,ssl}` under our names. Empty unless it has a URL."""
    found: Any = read_openclaw_config()
    for key in ("plugins", "entries", PLUGIN_ID, "config", "mariadb"):
        found = found.get(key) if isinstance(found, dict) else None
    if not isinstance(found, dict) or not found.get("url"):
        return {}
    return {
        f"mariadb_{key}": os.path.expandvars(str(found[key]))
        for key in ("url", "user", "ssl")
        if found.get(key)
    }


def refuse_empty_start(settings: Settings) -> None:
    """Keep an upgrader who skipped `hawkins setup` from starting on a new, empty SQLite database."""
    if "hawkins_home" not in settings.model_fields_set and predecessor_database():
        raise SettingsError(
            f"{openclaw_config_file()} names a MariaDB database that Hawkins has not adopted yet. Run"
            " `hawkins setup`, or set HAWKINS_HOME to start on an empty SQLite database instead."
        )
