"""`Hive`, in three layers: who is asking (`view`), upkeep (`upkeep`) and everyday use (`hive`)."""

from vecna.hive.hive import Hive

__all__ = ["Hive"]
