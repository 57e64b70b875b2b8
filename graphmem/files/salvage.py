"""An export of what is left of a damaged store. Import takes it whole, whatever the damage was."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace

from graphmem import checks
from graphmem.analysis.header import header_from
from graphmem.errors import DamagedStoreError, InvalidInputError
from graphmem.files.readers import backups
from graphmem.files.scratch.ledger import Ledger
from graphmem.models import archive
from graphmem.records.progress import Progress
from graphmem.store import assignments
from graphmem.store.documents import Head, Node
from graphmem.store.protocol import Remains
from graphmem.store.soundness import is_unaltered

_NODES_PER_REPORT = 1000


class Salvage:
    """The counts and `lost` hold once `lines` has ended."""

    def __init__(self, remains: Remains, heads: list[Head], progress: Progress) -> None:
        self._remains, self._heads, self._progress = remains, heads, progress
        self._most_nodes = sum(head.written for head in heads)
        self.nodes = self.edges = 0
        self.consistent = True
        self.lost: list[str] = []

    def lines(self) -> Iterator[backups.Line]:
        yield backups.HEADER
        with closing(Ledger()) as written:
            for head in self._heads:
                yield self._policy_line(head)
                yield from self._node_lines(head, written)
                for edge in self._remains.edges(head) if head.kind == "steps" else ():
                    if edge.action.strip() and {written.get("ids", id) for id in edge[:2]} == {head.policy}:
                        self.edges += 1
                        yield backups.edge_line(head.policy, edge)
                yield from self._assignment_lines(head)
        self.lost[:0], self.consistent = self._remains.losses(self._heads), self._remains.is_unchanged()
        yield backups.last_line(consistent=self.consistent)

    def _policy_line(self, head: Head) -> backups.Line:
        stored = archive.decode(self._remains.analysis(head))
        analysis = header_from(stored.header).report if stored else None
        try:
            return backups.policy_line(head, analysis)
        except DamagedStoreError:
            self.lost.append(
                f"The settings of {checks.quoted(head.policy)} are lost, and are now the defaults."
            )
            return backups.policy_line(replace(head, settings={}), analysis)

    def _node_lines(self, head: Head, written: Ledger) -> Iterator[backups.Line]:
        unusable, altered = [], []
        for node in self._remains.nodes(head):
            if node.episode is not None:
                # Damage may have put a step out of its place, and import wants them in order.
                node.index = max(
                    node.index or 0, int(written.get(f"next in {head.policy}", node.episode) or 0)
                )
                written.put(f"next in {head.policy}", node.episode, str(node.index + 1))
            line = _importable(node, head)
            if line is None or not written.add("ids", node.id, head.policy):
                unusable.append(node.id)
                continue
            if not is_unaltered(node):
                altered.append(node.id)
            self.nodes += 1
            if self.nodes % _NODES_PER_REPORT == 0:
                self._progress("Salvaging", self.nodes / max(self._most_nodes, self.nodes))
            yield line
        for ids, what in (
            (unusable, "had values that cannot be right"),
            (altered, "were kept, but may be altered"),
        ):
            if ids:
                self.lost.append(
                    f"Nodes of {checks.quoted(head.policy)} that {what}: {len(ids):,}. "
                    f"Their ids: {checks.some_quoted(ids)}."
                )

    def _assignment_lines(self, head: Head) -> Iterator[backups.Line]:
        for name, note in sorted(self._remains.notes(head, prefix := assignments.note_name("")).items()):
            try:
                episode = checks.name("episode", name.removeprefix(prefix))
                yield backups.assignment_line(head.policy, episode, assignments.Assignment.read(note))
            except (DamagedStoreError, InvalidInputError):
                self.lost.append(
                    f"The arm of the episode {checks.quoted(name.removeprefix(prefix))} is lost."
                )


def _importable(node: Node, head: Head) -> backups.Line | None:
    with suppress(InvalidInputError, KeyError):
        backups.node_of(line := backups.node_line(node), head.policy, head.kind)
        if node.episode is not None:
            checks.count("index", node.index)
        return line
    return None
