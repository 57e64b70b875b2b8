"""An export of what is left of a damaged store. Import takes it whole, whatever the damage was."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace

from graphmem import checks
from graphmem.analysis.header import header_from
from graphmem.errors import DamagedStoreError, InvalidInputError
from graphmem.files import export_lines
from graphmem.files.scratch.ledger import Ledger
from graphmem.models import archive
from graphmem.records.progress import Progress
from graphmem.store.documents import EpisodeRecord, Head, Message, Node
from graphmem.store.protocol import Remains
from graphmem.store.rules import rules_of
from graphmem.store.soundness import is_unaltered

_NODES_PER_REPORT = 1000


class Salvage:
    """Makes the lines of that export. The counts and `lost` hold once `lines` has ended."""

    def __init__(self, remains: Remains, heads: list[Head], progress: Progress) -> None:
        self._remains, self._heads, self._progress = remains, heads, progress
        self._most_nodes = sum(head.written for head in heads)
        self.nodes = self.edges = 0
        self.consistent = True
        self.lost: list[str] = []

    def lines(self) -> Iterator[export_lines.Line]:
        yield export_lines.HEADER
        with closing(Ledger()) as written:
            for head in self._heads:
                yield self._policy_line(head)
                yield from self._rule_lines(head)
                records = {record.id: record for record in self._remains.episodes(head)}
                yield from self._node_lines(head, records, written)
                for edge in self._remains.edges(head) if head.kind == "steps" else ():
                    if edge.action.strip() and {written.get("ids", id) for id in edge[:2]} == {head.policy}:
                        self.edges += 1
                        yield export_lines.edge_line(head.policy, edge)
                for record in sorted(records.values(), key=lambda record: record.id):
                    yield from filter(None, [None if record.size else _importable_record(record)])
                for tombstone in sorted(self._remains.tombstones(head)):
                    yield export_lines.forgotten_line(head.policy, tombstone)
        self.lost[:0], self.consistent = self._remains.losses(self._heads), self._remains.is_unchanged()
        yield export_lines.last_line(consistent=self.consistent)

    def _policy_line(self, head: Head) -> export_lines.Line:
        stored = archive.decode(self._remains.analysis(head))
        analysis = header_from(stored.header).report if stored else None
        try:
            return export_lines.policy_line(head, analysis)
        except DamagedStoreError:
            self.lost.append(
                f"The settings of {checks.quoted(head.policy)} are lost, and are now the defaults."
            )
            return export_lines.policy_line(replace(head, settings={}), analysis)

    def _rule_lines(self, head: Head) -> Iterator[export_lines.Line]:
        for name, stored in head.settings.items():
            try:
                for rule in rules_of(replace(head, settings={name: stored})):
                    export_lines.rule_of(line := export_lines.rule_line(head.policy, rule))
                    yield line
            except (DamagedStoreError, InvalidInputError):
                self.lost.append(f"A rule of {checks.quoted(head.policy)} is lost.")

    def _node_lines(
        self, head: Head, records: dict[str, EpisodeRecord], written: Ledger
    ) -> Iterator[export_lines.Line]:
        """The nodes' lines, with each episode's before its first. Those are taken out of `records`."""
        unusable, altered = [], []
        for node in self._remains.nodes(head):
            if node.episode is not None:
                # Damage may have put a step out of its place, and import wants them in order.
                node.index = max(
                    node.index or 0, int(written.get(f"next in {head.policy}", node.episode) or 0)
                )
                written.put(f"next in {head.policy}", node.episode, str(node.index + 1))
            line = _importable(node, self._remains.messages(node) if node.turn is not None else [], head)
            if line is None or not written.add("ids", node.id, head.policy):
                unusable.append(node.id)
                continue
            if not is_unaltered(node):
                altered.append(node.id)
            self.nodes += 1
            if self.nodes % _NODES_PER_REPORT == 0:
                self._progress("Salvaging", self.nodes / max(self._most_nodes, self.nodes))
            if record := records.pop(node.episode or "", None):
                yield from filter(None, [_importable_record(replace(record, size=max(record.size, 1)))])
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


def _importable_record(record: EpisodeRecord) -> export_lines.Line | None:
    with suppress(InvalidInputError, KeyError):
        export_lines.record_of(line := export_lines.episode_line(record), record.policy)
        return line
    return None


def _importable(node: Node, messages: list[Message], head: Head) -> export_lines.Line | None:
    with suppress(InvalidInputError, KeyError):
        line = export_lines.node_line(node, messages)
        export_lines.messages_of(line, export_lines.node_of(line, head.policy, head.kind))
        if node.episode is not None:
            checks.count("index", node.index)
        return line
    return None
