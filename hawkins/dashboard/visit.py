"""What a page is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, Self, TypeVar
from urllib.parse import urlencode

from hawkins_core.errors import InvalidInput

if TYPE_CHECKING:
    from hawkins.runtime import Runtime

PAGE_SIZE = 50

T = TypeVar("T")


def link(path: str, /, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


@dataclass(frozen=True)
class Visit:
    """`fields` are the query's, or the form's. `version` is that of the page which the browser shows."""

    hawkins: "Runtime"
    id: str
    fields: Mapping[str, str]
    version: str | None = None

    def get(self, name: str) -> str | None:
        return self.fields.get(name, "").strip() or None

    def number(self, name: str) -> int | None:
        text = self.get(name)
        if text and not (text.isdecimal() and len(text) < 10):
            raise InvalidInput(f"{name} must be a whole number of at most nine digits")
        return int(text) if text else None


@dataclass(frozen=True)
class View:
    template: str
    values: Mapping[str, object] = field(default_factory=dict)
    status: int = 200


@dataclass(frozen=True)
class Redirect:
    address: str


class Unchanged:
    """The browser's copy is current."""


Reply = View | Redirect | Unchanged
Page = Callable[[Visit], Reply]


@dataclass(frozen=True)
class Batch(Generic[T]):
    """One page of a table of any size. `cursor` asks for the next."""

    items: Sequence[T]
    cursor: str | None

    @classmethod
    def of(cls, found: Sequence[T], cursor: Callable[[T], str]) -> Self:
        """`found` has more than a page if more follow."""
        return cls(found[:PAGE_SIZE], cursor(found[PAGE_SIZE - 1]) if len(found) > PAGE_SIZE else None)


@dataclass(frozen=True)
class Slice(Generic[T]):
    """One numbered page of a list that is already in hand."""

    items: Sequence[T]
    number: int
    pages: int
    total: int

    @classmethod
    def of(cls, whole: Sequence[T], number: int | None) -> Self:
        pages = max(1, -(-len(whole) // PAGE_SIZE))
        number = min(number or 1, pages)
        return cls(whole[(number - 1) * PAGE_SIZE : number * PAGE_SIZE], number, pages, len(whole))
