"""Gathering a table's rows into episodes."""

import dataclasses
import itertools
import json
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from graphmem.chats.parts import whole
from graphmem.files.readers.reader import episode_id
from graphmem.files.readers.row_order import REORDERED, Position, in_order
from graphmem.files.scratch.area import Staging
from graphmem.files.scratch.ledger import Groups, Spool
from graphmem.files.scratch.parts import Origin
from graphmem.files.scratch.runs import Run, chained, marks_of
from graphmem.store.documents import Node
from graphmem.store.nodes import moved

UNNAMED = "episode"


class Entry(NamedTuple):
    """A row as a node. `gaps` counts the rows above it that were left out, and may be its episode's."""

    node: Node
    origin: Origin
    position: Position
    is_dated: bool
    gaps: int = 0

    @property
    def content(self) -> list[object]:
        node = self.node
        return [node.state_id, node.action, node.reward, node.context, self.position]


class Episodes:
    """Gathers rows. Those around a gap did not follow each other, so the rest is an episode of its own."""

    def __init__(self, staging: Staging) -> None:
        self._staging, self._gaps = staging, Counter[str | None]()
        self._named, self._unnamed = Groups[Entry](), Spool[Entry]()

    def close(self) -> None:
        self._named.close()
        self._unnamed.close()

    def note_gap(self, name: str | None) -> None:
        self._gaps[name] += 1

    def add(self, entry: Entry, name: str | None, policy: str | None) -> None:
        """Add a row, which names that `policy`. With no `name`, it is the ends that divide the table."""
        if name is None:
            self._unnamed.append(entry._replace(gaps=self._gaps.total()))
        else:
            self._named.add([policy, name], entry._replace(gaps=self._gaps[None] + self._gaps[name]))

    def stage(self) -> None:
        for rows in self._named:
            self._stage_named(rows)
        last = None
        for entry in self._unnamed_in_order():
            node = entry.node
            if last is None or last.position.is_end or last.gaps != entry.gaps:
                episode = episode_id(UNNAMED, node.id)
            self._staging.add_node(moved(node, episode, is_dated=entry.is_dated), entry.origin)
            last = entry

    def _stage_named(self, rows: list[Entry]) -> None:
        ordered = in_order(rows, lambda entry: entry.position)
        if ordered != rows:
            self._staging.tallies[REORDERED] += 1
        # In a shuffled file, a row that was left out may have stood anywhere.
        is_shuffled = ordered not in (rows, rows[::-1])
        name = str(rows[0].node.episode)
        is_broken = is_shuffled and self._gaps[None] + self._gaps[name]
        labelled = (json.loads(entry.node.context) for entry in rows if '"policy"' in entry.node.context)
        if len({str(context.get("policy")) for context in labelled}) > 1:
            self._staging.tallies[
                "Episodes whose rows name several policies: {:,}. To part them, say --map policy=COLUMN."
            ] += 1
        places = {entry.node.id: place for place, entry in enumerate(rows)}
        for _, group in itertools.groupby(ordered, lambda entry: entry.node.id if is_broken else entry.gaps):
            piece = list(group)
            nodes, first = (
                [entry.node for entry in piece],
                min(piece, key=lambda entry: places[entry.node.id]),
            )
            run = Run(
                place=first.origin.place,
                file=self._staging.file,
                name=name,
                nodes=nodes,
                marks=marks_of((node.state, node.state_key, node.action) for node in nodes),
                origin=whole(self._staging.file_name) or None,
                former=episode_id(name, first.origin.former or first.node.id),
                is_dated=all(entry.is_dated for entry in piece),
                origins=[entry.origin for entry in piece] if first.origin.is_named else None,
            )
            self._staging.add_run(run)

    def _unnamed_in_order(self) -> Iterator[Entry]:
        """The rows by time, unless each episode is in order: those that ran side by side may overlap."""
        pairs = (
            (a.position, b.position) for a, b in itertools.pairwise(self._unnamed) if not a.position.is_end
        )
        goes_back = Counter(
            field for a, b in pairs for field in ("time", "step")
            if None not in (getattr(a, field), getattr(b, field)) and getattr(a, field) > getattr(b, field)
        )  # fmt: skip
        if not goes_back["time"] or any(entry.position.time is None for entry in self._unnamed):
            if goes_back:
                self._staging.note(
                    "Step numbers or times run backwards in an episode, and no column names the episodes, "
                    "so the rows keep the file's order."
                )
            yield from self._unnamed
            return
        self._staging.note("The rows were put in the order of their times.")
        for entry in self._unnamed:
            self._named.add(None, entry, (entry.position.time or 0) * 2 + entry.position.is_end)
        id = ""
        for entry in self._named.of(None):
            # The ids follow the times, so that a file which grows at its top keeps them.
            id = chained(id or entry.node.policy, entry.content)
            yield (
                entry
                if entry.origin.is_named
                else entry._replace(node=dataclasses.replace(entry.node, id=id))
            )
