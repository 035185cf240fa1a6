"""Settings: the environment first, then `$HAWKINS_HOME/config.toml`, then defaults."""

from hawkins_core.settings.loading import Settings

__all__ = ["Settings"]
