"""Checks on single arguments.

Each returns the value in its plain type, or raises an `InvalidInputError` that names the field at fault.
"""

import json
import math
import reprlib
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from numbers import Integral, Real
from typing import Any, TypeVar, cast

from graphmem.errors import InvalidInputError

# Squared and summed over any horizon, a reward this large still fits a float.
MAX_REWARD = 1e100
MAX_NAME_LENGTH = 1024
MAX_COUNT = 2**31 - 1
# ArangoDB stops nesting just under 200 levels.
MAX_CONTEXT_DEPTH = 100

T = TypeVar("T")

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80
_encode_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def quoted(value: object) -> str:
    """A value as an error message may show it: short, and with control characters escaped."""
    try:
        return _short.repr(value)
    except ValueError:  # Python refuses to print an integer of thousands of digits.
        return "a huge number"


def some_quoted(values: list[str], most: int = 20) -> str:
    return ", ".join([*map(quoted, values[:most]), *["…"] * (len(values) > most)])


def invalid(field: str, expected: str, value: object) -> InvalidInputError:
    return InvalidInputError(f"{field} must be {expected}, not {quoted(value)}.", field=field)


def instance(field: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise invalid(field, f"a {kind.__name__}", value)
    return value


def string(field: str, value: object) -> str:
    """Check that a value is a string of valid Unicode, which may be empty."""
    if not isinstance(value, str):
        raise invalid(field, "a string", value)
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise invalid(field, "valid Unicode, without lone surrogates", value) from None
    # Subclasses, such as enums and numpy's strings, print and store differently.
    return value if type(value) is str else str.__str__(value)


def text(field: str, value: object) -> str:
    """Check that a value is a string of valid Unicode, and is not blank."""
    checked = value if type(value) is str and value.isascii() else string(field, value)
    if not checked or checked.isspace():
        raise invalid(field, "a text that is not empty", value)
    return checked


def optional_text(field: str, value: object) -> str | None:
    return None if value is None else text(field, value)


def name(field: str, value: object) -> str:
    """Check an id, a key or a policy's name: a text of limited length, without NUL."""
    checked = text(field, value)
    if len(checked) > MAX_NAME_LENGTH or "\0" in checked:
        raise invalid(field, f"at most {MAX_NAME_LENGTH} characters, without NUL", value)
    return checked


def optional_name(field: str, value: object) -> str | None:
    return None if value is None else name(field, value)


def number(field: str, value: object, low: float, high: float) -> float:
    is_number = type(value) in (float, int) or (isinstance(value, Real) and not isinstance(value, bool))
    try:
        checked = float(cast(float, value)) if is_number else math.nan
    except OverflowError:
        checked = math.inf
    if not low <= checked <= high:
        raise invalid(field, f"a finite number from {low:g} to {high:g}", value)
    return checked + 0.0  # Stores do not keep the sign of a zero.


def reward(field: str, value: object) -> float:
    return number(field, value, -MAX_REWARD, MAX_REWARD)


def share(field: str, value: object) -> float:
    return number(field, value, 0, 1)


def count(field: str, value: object, low: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= MAX_COUNT:
        raise invalid(field, f"a whole number from {low} to {MAX_COUNT}", value)
    return int(value)


def optional_count(field: str, value: object) -> int | None:
    return None if value is None else count(field, value)


def horizon(value: object) -> int | None:
    return None if value is None else count("horizon", value, 1)


def seed(value: object) -> int | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value).bit_length() > 128:
        raise invalid("seed", "a whole number of at most 128 bits", value)
    return int(value)


def flag(field: str, value: object) -> bool:
    # Gymnasium gives numpy's booleans, which are known here by their dtype so as not to import numpy.
    if isinstance(value, bool) or (getattr(value, "dtype", None) == "bool" and not getattr(value, "ndim", 1)):
        return bool(value)
    raise invalid(field, "True or False", value)


def items(field: str, value: object) -> list[Any]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise invalid(field, "a list", value)
    return list(value)


def each(field: str, value: object, convert: Callable[[Any], T]) -> list[T]:
    """Check that a value is a list, and `convert` each item. An error names the item's index."""
    converted = []
    for place, item in enumerate(items(field, value)):
        try:
            converted.append(convert(item))
        except InvalidInputError as error:
            raise InvalidInputError(f"{field}[{place}]: {error}", field=error.field) from None
    return converted


def names(field: str, value: object) -> list[str]:
    """Check a list of names, and give them in their order without repeats."""
    return list(dict.fromkeys(name(field, each) for each in items(field, value)))


def texts(field: str, value: object) -> tuple[str, ...] | None:
    """Check a list of texts, and give them sorted and distinct, so that their order decides nothing."""
    return None if value is None else tuple(sorted({text(field, each) for each in items(field, value)}))


def valid_actions(value: object) -> tuple[str, ...] | None:
    return texts("valid_actions", value)


def page_key(field: str, value: object, shape: tuple[type, ...]) -> tuple[Any, ...]:
    """Check the key from which a page continues: it must have the types in `shape`, and fit a store."""
    key = tuple(value) if isinstance(value, list | tuple) else ()
    bounds = {int: 2**63, float: 4 * MAX_REWARD}
    if tuple(map(type, key)) != shape or not all(
        -bounds[type(part)] <= part < bounds[type(part)] for part in key if type(part) in bounds
    ):
        raise invalid(field, "a key from the page before", value)
    return key


def moment(field: str, value: object) -> datetime:
    """Check a datetime, and convert it to UTC. One without a zone is taken as UTC."""
    checked = instance(field, value, datetime)
    try:
        return checked.replace(tzinfo=UTC) if checked.tzinfo is None else checked.astimezone(UTC)
    except OverflowError:
        raise invalid(field, "a time between the years 1 and 9999 in UTC", value) from None


def half_life(seconds: object) -> timedelta | None:
    """Check a half-life in seconds, as exports and GraphQL give it, and convert it to a `timedelta`."""
    return None if seconds is None else timedelta(seconds=number("half_life", seconds, 0, 1e12))


def context_json(value: object, field: str = "context") -> str:
    """Check a context, and give it as JSON text that reads back equal."""
    if value is None:
        return "{}"
    if not isinstance(value, dict):
        raise invalid(field, "a dict", value)
    if not value:
        return "{}"
    _check_nesting(field, value, MAX_CONTEXT_DEPTH)
    try:
        return string(field, _encode_json(value))
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"{field} must be plain JSON: {error}", field=field) from None


def context_items(field: str, value: object) -> dict[str, Any] | None:
    """Check some items of a context, if they are given, and give a copy of them."""
    return None if value is None else json.loads(context_json(value, field))


def _check_nesting(field: str, value: object, levels_left: int) -> None:
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                raise invalid(field, "JSON, whose keys are strings", key)
        value = list(value.values())
    if isinstance(value, list | tuple):
        if not levels_left:
            raise InvalidInputError(f"{field} may nest {MAX_CONTEXT_DEPTH} levels at most.", field=field)
        for item in value:
            _check_nesting(field, item, levels_left - 1)
