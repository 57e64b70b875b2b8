"""An item's place in a list, as the text that GraphQL's pages are asked for with."""

import base64
import json
from typing import Any

from graphmem import checks


def cursor_of(key: tuple[object, ...]) -> str:
    """The opaque text that stands for an item's key."""
    return base64.urlsafe_b64encode(json.dumps(key).encode()).decode()


def key_of(cursor: str, shape: tuple[type, ...]) -> tuple[Any, ...]:
    """The key in a cursor, whose parts must have the types in `shape`. Raises `InvalidInputError` if not.

    >>> key_of(cursor_of((0.5, 7)), (float, int))
    (0.5, 7)
    """
    try:
        return checks.page_key("after", json.loads(base64.urlsafe_b64decode(cursor)), shape)
    except (ValueError, RecursionError):
        raise checks.invalid("after", "a cursor from this list", cursor) from None
