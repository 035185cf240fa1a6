"""Batches that fit one request, and one short transaction."""

import json
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_ITEMS = 200
_BYTES = 512 * 1024


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    batch: list[T] = []
    total = 0
    for item in items:
        size = len(json.dumps(item))
        if batch and (len(batch) == _ITEMS or total + size > _BYTES):
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size
    if batch:
        yield batch
