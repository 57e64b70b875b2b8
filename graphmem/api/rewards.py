"""Reward Memory: single (state, action, reward) nodes, their edges and their statistics."""

from collections.abc import Iterable
from typing import Any

from graphmem import checks
from graphmem.episodes import steps, updates
from graphmem.lessons import edits, following
from graphmem.records.question import Question
from graphmem.records.steps import RewardMemory, as_dict
from graphmem.replica.core import Core
from graphmem.report import listings, totals
from graphmem.store.documents import Edge
from graphmem.store.nodes import node_from_record, to_record
from graphmem.store.protocol import Direction


class Rewards:
    """`mem.reward`. Its figures are immediate rewards; `mem.policy()` looks further ahead."""

    def __init__(self, core: Core) -> None:
        self._core = core

    def store(self, memory: RewardMemory) -> str:
        """Store a node, and give its id. Sending it again is a no-op."""
        node = node_from_record(memory)
        steps.record(self._core, node.policy, [node])
        return node.id

    def retrieve(self, memory_id: str) -> RewardMemory | None:
        id = checks.name("memory_id", memory_id)
        return self.retrieve_many([id]).get(id)

    def retrieve_many(self, ids: Iterable[str]) -> dict[str, RewardMemory]:
        """The nodes with those ids that exist, by id. It takes one call to the store."""
        wanted = set(checks.names("ids", ids))
        return {id: to_record(node) for id, node in self._core.store.nodes(wanted).items()} if wanted else {}

    def search(self, query: str, top_k: int = 5, *, policy: str | None = None) -> list[RewardMemory]:
        """The nodes whose state, action and outcome are most like `query`, with the cosine as `score`.

        It first embeds the chats' turns that no search has needed yet, and tells the memory's `progress`.
        """
        query, top_k = checks.text("query", query), checks.count("top_k", top_k)
        policy = checks.optional_name("policy", policy)
        found = self._core.nearest_nodes(policy, query, top_k)
        return [to_record(node, round(similarity, 9)) for node, similarity in found]

    def update(self, memory: RewardMemory) -> None:
        """Overwrite the stored node of that id, and embed it again. Its policy and episode cannot change."""
        with edits.editing(self._core, (node := node_from_record(memory)).id):
            updates.overwrite(self._core, node, is_dated=memory.created_at is not None)

    def patch(self, memory_id: str, /, **changes: Any) -> RewardMemory:
        """Change only those fields of a node, whatever other writers do to the rest, and give the node."""
        with edits.editing(self._core, checks.name("id", memory_id)):
            return updates.patch(self._core, memory_id, changes)

    def delete(self, memory_id: str) -> bool:
        """Remove a node with its edges, and any vector that nothing else uses. False if there was none."""
        id = checks.name("memory_id", memory_id)
        node = self._core.store.nodes([id]).get(id)
        existed = node is not None and updates.delete_nodes(self._core, node.policy, [id]) > 0
        if node and node.turn is not None:
            following.follow(self._core, node.policy)
        return existed

    def get_best_action(
        self,
        state_description: str | Question,
        policy: str = "default",
        top_k: int = 20,
        *,
        same_policy_only: bool = False,
    ) -> tuple[str, float] | None:
        """The action with the best mean immediate reward in the `top_k` most similar states, and that mean.

        If the policy has no similar state, other policies are asked, unless `same_policy_only`. Like
        `search`, it first embeds the chats' turns that lack a vector.
        """
        if not isinstance(state_description, Question):
            state_description = Question(checks.text("state_description", state_description))
        policy, top_k = checks.name("policy", policy), checks.count("top_k", top_k)
        stay = checks.flag("same_policy_only", same_policy_only)
        return totals.best_immediate_action(
            self._core, policy, state_description, top_k, same_policy_only=stay
        )

    def get_action_stats(self, policy: str = "default") -> dict[str, dict[str, float]]:
        """For each action, in code point order: `count`, `avg_reward`, `max_reward` and `min_reward`."""
        return totals.by_action(self._core.store.action_totals(checks.name("policy", policy)))

    def get_policy_summary(self, policy: str = "default") -> dict[str, float]:
        """`total`, `avg_reward`, `max_reward`, `min_reward` and `unique_actions`; 0 where there are none."""
        return totals.summary(self._core.store.action_totals(checks.name("policy", policy)))

    def get_by_policy(self, policy: str, limit: int = 100) -> list[RewardMemory]:
        """The policy's first `limit` nodes, by falling reward and then in the order written."""
        return list(self.page(policy, limit=limit).values())

    def page(
        self, policy: str, *, limit: int = 100, after: tuple[float, int] | None = None
    ) -> dict[tuple[float, int], RewardMemory]:
        """A page of `get_by_policy`. `after` is the last key of the page before, and outlives its node."""
        policy, limit = checks.name("policy", policy), checks.count("limit", limit)
        if after is not None:
            after = checks.page_key("after", after, (float, int))
        nodes = self._core.store.nodes_by_reward(policy, after=after, limit=limit) if limit else []
        return {(float(node.total_reward), node.position): to_record(node) for node in nodes}

    def get_top_rewards(self, limit: int = 10, policy: str = "default") -> list[RewardMemory]:
        """The policy's `limit` nodes with the highest rewards, the highest first."""
        return self.get_by_policy(policy, limit)

    def record_transition(self, from_id: str, to_id: str, action: str) -> None:
        """Link two nodes of one policy. `action` labels the edge; values use the first node's own action."""
        edge = Edge(
            checks.name("from_id", from_id), checks.name("to_id", to_id), checks.text("action", action)
        )
        source = self._core.store.nodes([edge.source]).get(edge.source)
        if source is None:
            raise steps.no_such_node("from_id", edge.source)
        steps.record_edges(self._core, source.policy, [edge])

    def get_successor_states(self, memory_id: str, *, depth: int = 1) -> list[dict[str, Any]]:
        """The nodes within `depth` edges after this one, nearest first, as dicts whose `_key` is `id`."""
        return self._around(memory_id, depth, backward=False)

    def get_predecessor_states(self, memory_id: str, *, depth: int = 1) -> list[dict[str, Any]]:
        """The nodes within `depth` edges before this one, nearest first, as dicts whose `_key` is `id`."""
        return self._around(memory_id, depth, backward=True)

    def walk(
        self, ids: Iterable[str], *, depth: int = 1, backward: bool = False, max_nodes: int | None = None
    ) -> dict[str, list[RewardMemory]] | None:
        """For each id, the nodes within `depth` edges after it, or before it, nearest first.

        It gives `None` if they are more than `max_nodes` in all, without loading many more than that.
        """
        starts, depth = set(checks.names("ids", ids)), checks.count("depth", depth)
        direction: Direction = "predecessors" if checks.flag("backward", backward) else "successors"
        budget = checks.MAX_COUNT - 1 if max_nodes is None else checks.count("max_nodes", max_nodes)
        if not depth:
            return {id: [] for id in starts}
        reached = listings.walk_within(self._core, starts, direction, depth, budget)
        if reached is None:
            return None
        distinct = {node.id: node for nodes in reached.values() for node in nodes}
        records = {id: to_record(node) for id, node in distinct.items()}
        return {id: [records[node.id] for node in nodes] for id, nodes in reached.items()}

    def _around(self, memory_id: str, depth: int, *, backward: bool) -> list[dict[str, Any]]:
        id = checks.name("memory_id", memory_id)
        reached = self.walk([id], depth=depth, backward=backward)
        assert reached is not None
        return list(map(as_dict, reached[id]))
