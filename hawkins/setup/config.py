"""Which settings setup works with, and saving the few that it keeps in config.toml."""

from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import tomlkit

from hawkins.setup.effects import Effect, replace_file
from hawkins_core.errors import SettingsError
from hawkins_core.predecessor import openclaw_config_file, predecessor_database
from hawkins_core.settings import Settings
from hawkins_core.settings.database import Address, same_database
from hawkins_core.settings.loading import BOUND_TO_URL

_SAVED = ("mariadb_url", *BOUND_TO_URL, "linear_team", "vecna_embedder", "vecna_embedder_url")


def with_predecessor(settings: Settings) -> Settings:
    """`settings`, with what they leave open about the database taken from the predecessor's plugin."""
    found = predecessor_database()
    if not found or (settings.mariadb_url and not same_database(settings.mariadb_url, found["mariadb_url"])):
        return settings
    inherited = {name: value for name, value in found.items() if name not in settings.model_fields_set}
    try:
        return Settings.load(**inherited) if inherited else settings
    except SettingsError as error:
        raise SettingsError(f"the plugin's `mariadb` entry in {openclaw_config_file()}: {error}") from None


def _to_save(settings: Settings) -> dict[str, str]:
    """Only what was chosen, so that a default can still change in a later release. Never a secret."""
    values = {name: str(getattr(settings, name)) for name in _SAVED if name in settings.model_fields_set}
    if urlsplit(values.get("vecna_embedder_url", "")).password:
        del values["vecna_embedder_url"]
    if (model := values.get("vecna_embedder")) and model.lower() != "none" and Path(model).is_dir():
        values["vecna_embedder"] = str(Path(model).absolute())  # later commands start in other folders
    if not settings.mariadb_url:
        return {name: value for name, value in values.items() if name not in BOUND_TO_URL}
    address = Address.parse(settings.mariadb_url)
    return values | {"mariadb_url": str(address)} | ({"mariadb_user": address.user} if address.user else {})


def save(settings: Settings) -> Effect:
    """Comments and other settings in the file are kept."""
    path = settings.config_file
    document = tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.exists() else "")
    spelling = {name.lower(): name for name in document}
    wanted = _to_save(settings)
    changed = {
        name: value for name, value in wanted.items() if document.get(spelling.get(name, name)) != value
    }
    of_another_url = [name for name in BOUND_TO_URL if name in spelling and name not in wanted]
    dropped = of_another_url if settings.mariadb_url else []
    if not changed and not dropped:
        return Effect(f"no settings to change in {path}")
    document.update({spelling.get(name, name): value for name, value in changed.items()})
    for name in dropped:
        del document[spelling[name]]
    changes = [f"{name} = {value}" for name, value in changed.items()] + [f"no {name}" for name in dropped]
    return Effect(f"save in {path}: {', '.join(changes)}", partial(replace_file, path, document.as_string()))
