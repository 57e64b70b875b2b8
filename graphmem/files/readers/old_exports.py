"""An export of format 1, which has no episodes. They are made once all of its nodes have been read."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace

from graphmem.files.scratch.ledger import Groups, Spool
from graphmem.files.scratch.parts import Origin
from graphmem.store.documents import EpisodeRecord, Node
from graphmem.store.migrations import Notes, upgraded_episode


class OldPolicy(ExitStack):
    """One policy's nodes, held on disk. `notes` takes the arms of its episodes."""

    def __init__(self, policy: str) -> None:
        super().__init__()
        self._policy, self.notes = policy, Notes({}, {}, {})
        self._in_order = self.enter_context(closing(Spool[tuple[Node, Origin]]()))
        self._by_episode = self.enter_context(closing(Groups[tuple[Node, Origin]]()))
        self._upgraded = self.enter_context(closing(Groups[tuple[Node, Origin]]()))

    def add(self, node: Node, origin: Origin) -> None:
        self._in_order.append((node, origin))
        if node.episode is not None:
            self._by_episode.add(node.episode, (node, origin))

    def nodes(self) -> Iterator[tuple[Node, Origin]]:
        """The nodes in their order and in the newest layout. An episode's first has its record."""
        for rows in self._by_episode:
            nodes = [node for node, _ in rows]
            record, turns, messages = upgraded_episode(self._policy, str(nodes[0].episode), nodes, self.notes)
            changed = {turn.id: turn for turn in turns}
            for node, origin in rows if turns else rows[:1]:
                own = replace(
                    origin, record=record if node is nodes[0] else None, messages=messages.get(node.id)
                )
                self._upgraded.put(node.id, (changed.get(node.id, node), own))
        return (next(self._upgraded.of(node.id), (node, origin)) for node, origin in self._in_order)

    def empty_episodes(self) -> Iterator[EpisodeRecord]:
        """The records of the chats that have an arm and no turn."""
        ids = (id for id in self.notes.arms if not self._by_episode.has(id))
        return (upgraded_episode(self._policy, id, [], self.notes).record for id in ids)
