"""The one catalogue of tables."""

import sqlalchemy as sa
from sqlalchemy.schema import SchemaItem

from hawkins_core.db.types import TABLE_OPTIONS

metadata = sa.MetaData()


def table(name: str, *parts: SchemaItem) -> sa.Table:
    return sa.Table(name, metadata, *parts, **TABLE_OPTIONS)
