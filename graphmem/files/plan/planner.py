"""Comparing a checked input with the store: the writes that it comes to, and the report of them."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack, closing

from graphmem import checks
from graphmem.embedders.scripts import UNREADABLE
from graphmem.episodes.tombstones import tombstones_for_steps, was_forgotten
from graphmem.files.plan import table_runs
from graphmem.files.plan.chats import ChatPlan
from graphmem.files.plan.episodes import Planned
from graphmem.files.plan.ratings import join_ratings
from graphmem.files.plan.summary import Summary
from graphmem.files.plan.table_ids import Placer, suffixed
from graphmem.files.readers.episodes import UNNAMED
from graphmem.files.readers.reader import Options
from graphmem.files.scratch.area import CURE_FOR_IDS, Refusals, Staging
from graphmem.files.scratch.ledger import Spool
from graphmem.files.scratch.parts import Origin, Part, Parts
from graphmem.files.scratch.runs import Run, chained
from graphmem.records.progress import Progress
from graphmem.replica.core import Core
from graphmem.store.documents import EpisodeRecord, Node, Survey, Tombstone
from graphmem.store.episode_records import name_digest
from graphmem.store.nodes import is_resend, moved
from graphmem.store.settings import require_kind

_SETTLED = (
    "Episodes that an earlier graphmem read otherwise, and that stay as they are: {:,}. "
    "To read them anew, delete them first."
)


class Plan(ExitStack):
    """An import's writes.

    `parts` are new, `rerated` are stored nodes with other rewards, `revisions` change stored episodes, and
    `chats` has the chats and traces. With no `core`, the store is empty.
    """

    def __init__(self, core: Core | None, staging: Staging, options: Options) -> None:
        super().__init__()
        self._core, self._staging, self._options = core, staging, options
        self._placer = self.enter_context(Placer(core))
        self._bad_rows = Refusals(skip=staging.bad_rows.skip, messages=staging.bad_rows.messages)
        self.summary = self.enter_context(closing(Summary(staging, self._bad_rows.messages)))
        self.parts = self.enter_context(closing(Parts()))
        self.rerated = self.enter_context(closing(Spool[Node]()))
        self.revisions = self.enter_context(closing(Spool[Planned]()))
        self.chats = self.enter_context(ChatPlan(core, staging, options))
        self._forgotten: dict[str, tuple[set[Tombstone], set[int]]] = {}

    def make(self, progress: Progress) -> None:
        staging, planned = self._staging, self._placer.planned
        for policy, target in staging.targets.items():
            if self._core and target.kind:
                require_kind(self._core.store.head(policy), target.kind)
        is_tried = bool(staging.ratings) or self._options.skip_unrated
        groups = len(staging.chats) + len(staging.spans)
        work = max(
            len(staging.parts) + 2 * len(staging.runs) + len(staging.spans) + (1 + is_tried) * groups, 1
        )
        shares = (min(done / work, 1) for done in itertools.count(1))
        for part in staging.parts:
            self._take_nodes(part)
            progress("Comparing", next(shares))
        for run in staging.runs:
            self._take_run(run)
            progress("Comparing", next(shares))
        for _ in self.chats.sort_traces():
            progress("Comparing", next(shares))
        for key in self.chats.groups() if is_tried else ():
            self.chats.try_out(key, planned)
            progress("Comparing", next(shares))
        if staging.ratings:
            policies = list(dict.fromkeys([self._options.target, *staging.targets]))
            self.summary.unmatched = join_ratings(
                self._core, policies, staging.ratings, planned, self._bad_rows
            )
        for (each,) in planned:
            if not each.is_chat:
                self._take_episode(each)
                progress("Comparing", next(shares))
        for key in self.chats.groups():
            self.chats.take(key, self.summary, self._bad_rows)
            progress("Comparing", next(shares))
        self._bad_rows.require_none()
        nodes = itertools.chain((node for part in self.parts for node in part.nodes), self.chats.requests())
        states = (node.state for node in nodes)
        if self._core and self._core.embedding.cannot_read(states):
            self.summary.tallies[UNREADABLE] = 1

    def _survey(self, policy: str, ids: Sequence[str], episodes: Sequence[str]) -> Survey:
        if self._core is None:
            return Survey(head=None, nodes={}, vectors=set(), tails={}, episodes={}, request_seen=False)
        return self._core.store.survey(policy, node_ids=set(ids), episodes=set(episodes))

    def _tombstones(self, policy: str) -> tuple[set[Tombstone], set[int]]:
        """The policy's tombstones, and their names."""
        if policy not in self._forgotten:
            found = self._core.store.tombstones(policy) if self._core else set()
            self._forgotten[policy] = found, {each.name for each in found}
        return self._forgotten[policy]

    def _is_forgotten(self, node: Node, origin: Origin) -> bool:
        """Whether a new node is of a forgotten episode: an export's, or a table's that has no name."""
        tombstones, names = self._tombstones(node.policy)
        if not tombstones or node.episode is None:
            return False
        key = [node.policy, node.episode]
        if (origin.record and was_forgotten(origin.record, tombstones)) or (
            node.episode.startswith(f"{UNNAMED}-") and name_digest(*key) in names
        ):
            self.summary.counts["forgotten"] += self.summary.is_first("forgotten", key)
        return self.summary.has("forgotten", key)

    def _take_nodes(self, part: Part) -> None:
        """Plan the nodes that are known by their ids."""
        ids = [node.id for node in part.nodes] + [origin.former for origin in part.origins if origin.former]
        indexed = [node.episode for node in part.nodes if node.episode and node.index is not None]
        survey = self._survey(part.policy, ids, indexed)
        for node, origin in zip(part.nodes, part.origins, strict=True):
            stored = survey.nodes.get(node.id) or survey.nodes.get(origin.former or "")
            if stored is None and self._is_forgotten(node, origin):
                self.summary.is_first("refused", node.id)
                continue
            if cause := self._conflict(node, origin, stored, survey.tails.get(node.episode or "")):
                self.summary.is_first("refused", node.id)
                self._bad_rows.add(origin.place, cause)
                continue
            self.summary.count_steps([node], node.total_reward)
            if stored is None and self.summary.is_first("nodes", node.id):
                self.summary.counts["added"] += 1
                self.parts.add([node], origin)
            elif stored and origin.is_named and table_runs.with_rewards_of(stored, node) != stored:
                self.summary.counts["changed"] += self.summary.is_first("changed", node.episode or node.id)
                self.rerated.append(node)
        for edge in part.edges:
            if not any(self.summary.has("refused", id) for id in (edge.source, edge.target)):
                self.parts.with_room(part.policy, is_linked=True).edges.append(edge)

    def _conflict(self, node: Node, origin: Origin, stored: Node | None, tail: Node | None) -> str | None:
        if stored is None:
            is_taken = tail and node.index is not None and node.index <= (tail.index or 0)
            return f"the stored episode {checks.quoted(node.episode)} has other steps." if is_taken else None
        if not (origin.is_named or origin.is_restored) or is_resend(node, stored):
            return None
        may_be_rated = origin.is_named and node.initial_q is None
        if may_be_rated and stored.episode == node.episode and table_runs.is_same_step(stored, node):
            return None
        cause = f"the id {checks.quoted(node.id)} is taken by a stored node with other content."
        return cause if origin.is_restored else f"{cause} {CURE_FOR_IDS}"

    def _take_run(self, run: Run) -> None:
        tombstones, names = self._tombstones(run.policy)
        if name_digest(run.policy, run.name) in names and not tombstones.isdisjoint(
            tombstones_for_steps(run.name, run.nodes, is_dated=run.is_dated)
        ):
            self.summary.counts["forgotten"] += 1
            return
        if run.origins is None:
            self._placer.place(run)
            return
        # Rows with ids of their own may continue a stored episode, unless that has ended.
        name = run.name
        survey = self._survey(run.policy, [node.id for node in run.nodes], [name])
        episode = next((n.episode for n in survey.nodes.values() if (n.episode or "").startswith(name)), None)
        if episode is None:
            tail = survey.tails.get(name)
            is_taken = bool(tail and tail.is_end) or self.summary.has("ended", [run.policy, name])
            is_taken |= not self.summary.is_first("names", [run.file, run.policy, name])
            episode = suffixed(name, chained("", run.nodes[0].id)) if is_taken else name
        if run.nodes[-1].is_end:
            self.summary.is_first("ended", [run.policy, episode])
        if episode != name and not survey.nodes:
            self.summary.renamed[episode] = name
        nodes = (
            run.nodes if episode == name else [moved(n, episode, is_dated=run.is_dated) for n in run.nodes]
        )
        run.origins[0].record = _record(episode, run)
        self._take_nodes(Part(run.policy, False, nodes, run.origins))
        if self._staging.ratings:
            planned = Planned(policy=run.policy, episode=episode, name=name)
            self._placer.planned.put(planned.key, planned)

    def _take_episode(self, planned: Planned) -> None:
        summary, stored = self.summary, planned.stored(self._core)
        nodes, own = planned.revised(stored), planned.run.nodes if planned.run else []
        summary.counts["ratings"] += planned.rating is not None
        summary.count_episode(planned, own, nodes, (planned.rating or 0.0) + sum(node.reward for node in own))
        summary.counts["added"] += len(nodes) - len(stored)
        summary.tallies[_SETTLED] += planned.is_settled
        if planned.run and not stored:
            if planned.name != planned.episode:
                summary.renamed[planned.episode] = planned.run.name
            for index, node in enumerate(nodes):
                node.index = index
            self.parts.add(nodes, Origin(place="", record=_record(planned.episode, planned.run)))
        elif nodes != stored or (not stored and planned.rating is not None):
            summary.counts["changed"] += bool(stored) and summary.is_first("changed", planned.episode)
            self.revisions.append(planned)


def _record(episode: str, run: Run) -> EpisodeRecord:
    return EpisodeRecord(policy=run.policy, id=episode, name=run.name, kind="steps", origin=run.origin)
