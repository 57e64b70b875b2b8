"""A file's runs, as they wait to be given their episodes."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b

from graphmem.files.scratch.parts import Origin
from graphmem.store.documents import Node


def chained(earlier: str, parsed: object) -> str:
    """Stores hold ids made of these, and a second import must find them again: the recipe may not change."""
    content = json.dumps([earlier, parsed], sort_keys=True, default=str)
    return blake2b(content.encode(), digest_size=16).hexdigest()


def marks_of(steps: Iterable[tuple[str, str | None, str]]) -> list[str]:
    """From each step's state, its key and the action."""
    mark = ""
    return [mark := chained(mark, step) for step in steps]


@dataclass(slots=True, kw_only=True)
class Run:
    """A chat, or the rows of a table's episode. Its nodes have no episode yet, and no rating.

    `name` is its own id. `marks` has a digest of its start for each step, by `marks_of`, and `salt`
    one of what else tells it from a run that starts alike. `former` is its episode's id if the first release
    imported this very file. One that `is_snapshot` is a single call of a model, which later ones continue.
    """

    place: str
    file: int
    name: str | None
    nodes: list[Node]
    marks: list[str]
    salt: str = ""
    rating: float | None = None
    former: str | None = None
    is_chat: bool = False
    is_dated: bool = False
    is_snapshot: bool = False
    # For rows that have ids of their own, and are known by those.
    origins: list[Origin] | None = None

    @property
    def policy(self) -> str:
        return self.nodes[0].policy


@dataclass(slots=True)
class Rating:
    """By their columns' folded names: its row's `ids`, and all `cells` but the rating, read loosely."""

    place: str
    ids: dict[str, str]
    cells: dict[str, str]
    value: float
