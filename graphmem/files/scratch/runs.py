"""A file's runs, as they wait to be given their episodes."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b

from graphmem.files.scratch.parts import Origin
from graphmem.store.documents import Node


def chained(earlier: str, parsed: object) -> str:
    """A digest of an earlier one and some data.

    Stores hold ids made of these, so the recipe may not change.
    """
    content = json.dumps([earlier, parsed], sort_keys=True, default=str)
    return blake2b(content.encode(), digest_size=16).hexdigest()


def marks_of(steps: Iterable[tuple[str, str | None, str]]) -> list[str]:
    """For each step, a digest of the states, keys and actions up to there."""
    mark = ""
    return [mark := chained(mark, step) for step in steps]


@dataclass(slots=True, kw_only=True)
class Run:
    """The rows of a table's episode.

    `name` is its own id, and `marks` has a digest of its start for each step. `origin` names its file.
    `former` is its episode's id if the first release imported this very file.
    """

    place: str
    file: int
    name: str
    nodes: list[Node]
    marks: list[str]
    origin: str | None = None
    former: str | None = None
    is_dated: bool = False
    # For rows that have ids of their own, and are known by those.
    origins: list[Origin] | None = None

    @property
    def policy(self) -> str:
        return self.nodes[0].policy


@dataclass(slots=True)
class Rating:
    """A row of `--rewards`. Its `ids`, and all `cells` but the rating, are by their columns' folded names."""

    place: str
    ids: dict[str, str]
    cells: dict[str, str]
    value: float
