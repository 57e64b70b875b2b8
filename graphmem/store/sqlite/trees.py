"""Finding the tables and indexes of a damaged file by name, even if the page that lists them is lost."""

import contextlib
import json
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import Any

from graphmem.store.soundness import require
from graphmem.store.sqlite import migrations
from graphmem.store.sqlite.pages import INDEX, TABLE, UNREADABLE, Pages, Place, Tree

_WITH_ROW_IDS = (
    *("policies", "sqlite_sequence", "nodes", "vectors", "analyses"),
    *("messages", "message_index_data"),
)
_META_ROOT = 2  # In every format.


class Trees:
    """The trees of a file of any format, by the names of their tables and indexes.

    One that the file's format lacks is empty.
    """

    def __init__(self, pages: Pages) -> None:
        self.pages = pages
        self._trees = {"meta": pages.tree(_META_ROOT, INDEX)}
        self.version, self._roots = max(self._layouts(), key=lambda layout: self._score(layout[1]))

    def __getitem__(self, name: str) -> Tree:
        if name not in self._trees:
            root = self._roots.get(name)
            self._trees[name] = Tree() if root is None else self.pages.tree(root, _kinds(name))
        return self._trees[name]

    @property
    def is_store(self) -> bool:
        """Whether anything of a store is where it should be."""
        return self._found(self._roots) >= 2

    @cached_property
    def meta(self) -> dict[str, str]:
        return dict(map(tuple, self.typed_rows("meta", str, str)))

    def typed_rows(self, name: str, *types: type) -> Iterator[list[Any]]:
        """The tree's rows whose values have those types. The others count as its flaws."""
        for _, row in self.pages.rows(tree := self[name]):
            if tuple(map(type, row)) == types:
                yield row
            else:
                tree.flaws += 1

    def places_by_id(
        self, name: str, indexed: Collection[int], read: Callable[[Place], object]
    ) -> dict[int, Place]:
        """Where the rows of a table are, by row id. `indexed` has the ids that an index of it knows.

        Leaves that a bad page cut off from the tree are looked for everywhere, and told by `read`, which
        raises one of `UNREADABLE` for a row of another table.
        """
        tree = self[name]
        found = dict(self._with_ids(tree.places))
        tree.flaws += len(tree.places) - len(found)
        if tree.flaws or not found.keys() >= set(indexed):
            for id, place in self._with_ids(self._leaves_outside(name)):
                # A page that is not known to be in use may have rows that were erased.
                if id not in found and (self._free is not None or id in indexed):
                    with contextlib.suppress(*UNREADABLE):
                        read(place)
                        found[id] = place
        return found

    def strays(self, name: str) -> list[Place]:
        """The cells of all leaves that a bad page may have cut off from that tree, among those of others."""
        return [] if self._free is None else self._leaves_outside(name)

    @cached_property
    def _free(self) -> set[int] | None:
        return self.pages.free()

    def _leaves_outside(self, name: str) -> list[Place]:
        pages = set(range(2, self.pages.count + 1)) - self[name].pages - (self._free or set())
        leaves = (page for page in sorted(pages) if self.pages.kind(page) == _kinds(name)[1])
        return [place for page in leaves for place in self.pages.places(page)]

    def _with_ids(self, places: list[Place]) -> Iterator[tuple[int, Place]]:
        for place in places:
            with contextlib.suppress(*UNREADABLE):
                yield self.pages.row_id(place), place

    def _layouts(self) -> list[tuple[int, dict[str, int]]]:
        """Each format that the file may have, with each set of pages at which its trees may start.

        Those are as the first page says, as an upgrade noted, as in a new file, and as after `VACUUM`.
        """
        rows = (row for _, row in self.pages.rows(self.pages.tree(1, TABLE)))
        listed = {row[1]: row[3] for row in rows if len(row) == 5}
        noted = {}
        with contextlib.suppress(*UNREADABLE):
            noted = dict(json.loads(self.meta[migrations.ROOTS]))
        layouts = []
        for version in range(len(migrations.MIGRATIONS), 0, -1):
            with migrations.blank(version) as db:
                new = migrations.roots(db)
                db.execute("VACUUM")
                possible = [_whole(listed, new), _whole(noted, new), new, migrations.roots(db)]
            some = [(version, roots) for roots in possible if roots]
            if possible[0]:
                return some
            layouts += some
        return layouts

    def _found(self, roots: dict[str, int]) -> int:
        return sum(self.pages.kind(root) in _kinds(name) for name, root in roots.items())

    def _score(self, roots: dict[str, int]) -> int:
        """How well the pages fit those roots. A misfit counts much, since half of all guesses would fit."""
        return self._found(roots) - 3 * (len(roots) - self._found(roots))


def _kinds(name: str) -> tuple[int, int]:
    return TABLE if name in _WITH_ROW_IDS else INDEX


def _whole(said: dict[Any, Any], names: Collection[str]) -> dict[str, int] | None:
    """The roots of those trees, if each has a page of its own in `said`."""
    with contextlib.suppress(*UNREADABLE):
        roots = {name: said[name] for name in names}
        require(all(type(root) is int and root > 1 for root in roots.values()))
        require(len(set(roots.values())) == len(names))
        return roots
    return None
