"""Comparing a checked input with the store: the writes that it comes to, and the report of them."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack, closing

from graphmem import checks
from graphmem.embedders.scripts import UNREADABLE
from graphmem.episodes.ratings import rating_of
from graphmem.episodes.spans import Arrival
from graphmem.episodes.traces import conversations_of
from graphmem.errors import ConflictError
from graphmem.files.plan import table_runs
from graphmem.files.plan.episodes import Planned
from graphmem.files.plan.ratings import join_ratings
from graphmem.files.plan.summary import Summary
from graphmem.files.plan.table_ids import Placer, suffixed
from graphmem.files.readers.reader import Options
from graphmem.files.scratch.area import CURE_FOR_IDS, Refusals, Staging
from graphmem.files.scratch.ledger import Spool
from graphmem.files.scratch.parts import Origin, Part, Parts
from graphmem.files.scratch.runs import Run, chained
from graphmem.records.progress import Progress
from graphmem.replica.core import Core
from graphmem.store.documents import Node, Survey
from graphmem.store.nodes import is_resend, moved
from graphmem.store.settings import require_kind
from graphmem.store.turns import trace_note

_EDITED = "Chats that part from their stored episodes replace them from there: {:,}."
_SETTLED = (
    "Episodes that an earlier graphmem read otherwise, and that stay as they are: {:,}. "
    "To read them anew, delete them first."
)


class Plan(ExitStack):
    """`parts` are new, `rerated` are stored nodes with other rewards, and `revisions` change stored episodes.

    With no `core`, the store is empty.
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

    def make(self, progress: Progress) -> None:
        staging, planned = self._staging, self._placer.planned
        for policy, target in staging.targets.items():
            if self._core and target.kind:
                require_kind(self._core.store.head(policy), target.kind)
        work = max(len(staging.parts) + 2 * (len(staging.runs) + len(staging.spans)), 1)
        shares = (min(done / work, 1) for done in itertools.count(1))
        for part in staging.parts:
            self._take_nodes(part)
            progress("Comparing", next(shares))
        for run in staging.runs:
            self._take_run(run)
            progress("Comparing", next(shares))
        for trace in staging.spans:
            self._take_trace(trace)
            progress("Comparing", next(shares))
        if staging.ratings:
            policies = list(dict.fromkeys([self._options.target, *staging.targets]))
            self.summary.unmatched = join_ratings(
                self._core, policies, staging.ratings, planned, self._bad_rows
            )
        for (each,) in planned:
            self._take_episode(each)
            progress("Comparing", next(shares))
        self._bad_rows.require_none()
        states = (node.state for part in self.parts for node in part.nodes)
        if self._core and self._core.embedding.cannot_read(states):
            self.summary.tallies[UNREADABLE] = 1

    def _survey(self, policy: str, ids: Sequence[str], episodes: Sequence[str]) -> Survey:
        if self._core is None:
            return Survey(head=None, nodes={}, vectors=set(), tails={}, request_seen=False)
        return self._core.store.survey(policy, node_ids=set(ids), episodes=set(episodes))

    def _take_nodes(self, part: Part) -> None:
        """Those that are known by their ids."""
        ids = [node.id for node in part.nodes] + [origin.former for origin in part.origins if origin.former]
        indexed = [node.episode for node in part.nodes if node.episode and node.index is not None]
        survey = self._survey(part.policy, ids, indexed)
        for node, origin in zip(part.nodes, part.origins, strict=True):
            stored = survey.nodes.get(node.id) or survey.nodes.get(origin.former or "")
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
        if run.origins is None:
            self._placer.place(run)
            return
        # Rows with ids of their own may continue a stored episode, unless that has ended.
        name = str(run.name)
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
        self._take_nodes(Part(run.policy, False, nodes, run.origins))
        if self._staging.ratings:
            planned = Planned(policy=run.policy, episode=episode, name=name)
            self._placer.planned.put(planned.key, planned)

    def _take_trace(self, trace: list[Arrival]) -> None:
        policy = trace[0].policy
        noted = self._core.store.note(policy, trace_note(trace[0].trace)) if self._core else None
        for conversation in conversations_of(trace, noted):
            planned = next(self._placer.planned.of([policy, conversation.episode]), None)
            planned = planned or Planned(policy=policy, episode=conversation.episode)
            if planned.conversation:
                planned.conversation.traces.extend(conversation.traces)
                planned.conversation.arrivals.extend(conversation.arrivals)
            else:
                planned.conversation, planned.is_new = conversation, False
            self._placer.planned.put(planned.key, planned)

    def _take_episode(self, planned: Planned) -> None:
        summary, options = self.summary, self._options
        planned.default, own = options.reward, []
        try:
            stored = planned.stored(self._core)
            nodes = planned.revised(stored)
            if planned.conversation:
                own = planned.revised([]) if stored else nodes
        except ConflictError as error:
            self._bad_rows.add(f"the conversation {checks.quoted(planned.episode)}", error)
            return
        own = own or (planned.run.nodes if planned.run else [])
        rating = rating_of(nodes) if planned.is_chat else planned.rating
        if planned.is_chat and own:
            summary.counts["unrated"] += rating is None
            if rating is None and options.skip_unrated:
                return
        summary.counts["ratings"] += planned.rating is not None
        known = {node.id for node in stored}
        summary.count_episode(planned, own, nodes, (rating or 0.0) + sum(node.reward for node in own))
        # A trace's turns get new ids when they move.
        new = (
            len(nodes) - len(stored) if planned.conversation else sum(node.id not in known for node in nodes)
        )
        summary.counts["added"] += max(new, 0)
        summary.tallies[_SETTLED] += planned.is_settled
        summary.tallies[_EDITED] += bool(planned.run and known - {node.id for node in nodes})
        if nodes and not stored:
            if planned.name not in (None, planned.episode):
                summary.renamed[planned.episode] = str(planned.name)
            for index, node in enumerate(nodes):
                node.index = index
            part = self.parts.add(nodes, Origin(place=""))
            part.notes |= planned.conversation.notes if planned.conversation else {}
        elif nodes != stored or (not stored and (planned.conversation or planned.rating is not None)):
            summary.counts["changed"] += bool(stored) and summary.is_first("changed", planned.episode)
            self.revisions.append(planned)
