"""The fields to ask a server for, and how to make a record of its answer. They follow the records' types."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from datetime import datetime, timedelta
from operator import itemgetter
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from graphmem.client.arguments import camel_case
from graphmem.records.reports import CacheInfo, Statistics
from graphmem.records.steps import Advice, Listing, Move, RewardMemory, Situation, State


@dataclass(frozen=True)
class Shape:
    """How to ask for a field and read its value, or each item if that is a list. Null stays `None`.

    `make` gets a leaf's value, or else its parts by Python's names. `asked` is the field as it is written in
    a query, where that is not its name in camel case. One that `is_listing` is read as a `Listing`.
    """

    make: Callable[[Any], Any] = lambda value: value
    parts: Mapping[str, "Shape"] = field(default_factory=dict)
    asked: str = ""
    is_listing: bool = False

    @functools.cached_property
    def selection(self) -> str:
        """The part of a query that follows the field's name. It is empty for a leaf."""
        asked = [(part.asked or key) + part.selection for _, key, part in self._parts]
        return f" {{ {' '.join(asked)} }}" if asked else ""

    def read(self, value: Any) -> Any:
        """The Python value of the field's JSON in an answer."""
        if value is None or self is PLAIN:
            return value
        if isinstance(value, list) and self.is_listing:
            listing = Listing(map(self.read, value))
            listing.truncated = isinstance(value, Listing) and value.truncated
            return listing
        if isinstance(value, list):
            return list(map(self.read, value))
        if not self.parts:
            return self.make(value)
        return self.make({name: part.read(value[key]) for name, key, part in self._parts})

    @functools.cached_property
    def _parts(self) -> list[tuple[str, str, "Shape"]]:
        """Each part's name in Python, its name in the answer, and its shape."""
        return [
            (name, part.asked.partition("(")[0] or camel_case(name), part)
            for name, part in self.parts.items()
        ]


PLAIN = Shape()


def dict_of(*names: str, **special: Shape) -> Shape:
    """The shape of an object that is read as a dict: of the leaves `names`, and the fields `special`."""
    return Shape(parts=dict.fromkeys(names, PLAIN) | special)


def only(name: str, shape: Shape = PLAIN) -> Shape:
    """The shape of an object that is read as the value of its field `name`."""
    return Shape(itemgetter(name), {name: shape})


_REWARDS = ("avg_reward", "max_reward", "min_reward")
SUMMARY = dict_of("total", *_REWARDS, "unique_actions")
ACTION_STATS = replace(dict_of("action", "count", *_REWARDS), make=lambda row: (row.pop("action"), row))

# The fields that the schema has in another form than their record.
_UNLIKE: dict[type, dict[str, Shape]] = {
    RewardMemory: {"state_description": Shape(asked="state")},
    Advice: {"evidence": only("id"), "earned": PLAIN, "episodes": PLAIN},
    State: {"id": Shape(int)},
    Move: {"state": only("text"), "next_state": only("text")},
    Situation: {"wordings": Shape(asked="wordings(limit: null)")},
    Statistics: {"actions": ACTION_STATS},
    CacheInfo: {"bytes": Shape(int)},
}
_LEAVES = {datetime: Shape(datetime.fromisoformat), timedelta: Shape(lambda seconds: timedelta(0, seconds))}


@functools.cache
def of(kind: Any) -> Shape:
    """The shape of a value of that Python type: a record, a scalar, or a list of either, or `None`.

    >>> from graphmem import Estimate
    >>> of(list[Estimate] | None).selection
    ' { value low high }'
    """
    origin = get_origin(kind)
    if origin in (Union, UnionType, list, Sequence):
        return of(next(each for each in get_args(kind) if each is not NoneType))
    if origin is Listing:
        return replace(of(get_args(kind)[0]), is_listing=True)
    if origin is Literal:
        return Shape(str.lower)
    if is_dataclass(kind):
        return _record(kind, [each.name for each in fields(kind)])
    if hasattr(kind, "_fields"):
        return _record(kind, kind._fields)
    return _LEAVES.get(kind, PLAIN)


def _record(kind: Any, names: Sequence[str]) -> Shape:
    types = get_type_hints(kind)
    # GraphQL has no maps, so a dict of objects comes as a list of pairs.
    dicts = [name for name in names if get_origin(types[name]) is dict]

    def make(values: dict[str, Any]) -> Any:
        return kind(**values | {name: dict(values[name]) for name in dicts})

    return Shape(make, {name: of(types[name]) for name in names} | _UNLIKE.get(kind, {}))
