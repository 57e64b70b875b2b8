"""Single steps, the transitions between them, and their statistics."""

from collections.abc import Iterable
from typing import Any

from graphmem import checks
from graphmem.episodes import steps, updates
from graphmem.lessons import edits, following
from graphmem.records.question import Question, without_limits
from graphmem.records.steps import RewardMemory, as_dict
from graphmem.replica.core import Core
from graphmem.report import listings, totals
from graphmem.store.documents import Edge
from graphmem.store.nodes import node_from_record, to_record
from graphmem.store.protocol import Direction


class Rewards:
    """The calls of `mem.reward`, which read and write single steps and the transitions between them.

    Their figures are immediate rewards, including final rewards. To look further ahead, use a `Policy`.

    Examples:
        >>> from graphmem import AgentMemory, MemoryConfig
        >>> with AgentMemory(MemoryConfig(path=":memory:")) as mem:
        ...     good = mem.record_reward("battery level is critically low", "recharge", 1.0)
        ...     bad = mem.record_reward("battery level is critically low", "continue", -1.0)
        ...     mem.reward.get_best_action("the battery is almost empty")
        ('recharge', 1.0)
    """

    def __init__(self, core: Core) -> None:
        self._core = core

    def store(self, memory: RewardMemory) -> str:
        """Store a step, and give its id. A step with the same id and content is stored once.

        Raises:
            ConflictError: Another step has that id, or the policy holds lessons.
        """
        node = node_from_record(memory)
        steps.record(self._core, node.policy, [node])
        return node.id

    def retrieve(self, memory_id: str) -> RewardMemory | None:
        """The step with that id, or `None` if there is none."""
        id = checks.name("memory_id", memory_id)
        return self.retrieve_many([id]).get(id)

    def retrieve_many(self, ids: Iterable[str]) -> dict[str, RewardMemory]:
        """The steps with those ids, by id, from one call to the store. Unknown ids are left out."""
        wanted = set(checks.names("ids", ids))
        return {id: to_record(node) for id, node in self._core.store.nodes(wanted).items()} if wanted else {}

    def search(self, query: str, top_k: int = 5, *, policy: str | None = None) -> list[RewardMemory]:
        """The steps whose state, action and outcome are most similar to a text, most similar first.

        Each step's `score` is its cosine similarity. The first search embeds any chat turns that have no
        vector yet, which can take long, and reports that to the memory's `progress`.

        Args:
            query: What to look for, in words.
            top_k: The most steps to give.
            policy: The policy to search. By default, all policies that hold steps are searched.
        """
        query, top_k = checks.text("query", query), checks.count("top_k", top_k)
        policy = checks.optional_name("policy", policy)
        found = self._core.nearest_nodes(policy, query, top_k)
        return [to_record(node, round(similarity, 9)) for node, similarity in found]

    def update(self, memory: RewardMemory) -> None:
        """Overwrite the stored step that has this step's id. Its policy and episode cannot change.

        Raises:
            NotFoundError: No step has that id.
        """
        with edits.editing(self._core, (node := node_from_record(memory)).id):
            updates.overwrite(self._core, node, is_dated=memory.created_at is not None)

    def patch(self, memory_id: str, /, **changes: Any) -> RewardMemory:
        """Change some fields of a step, and give the step. Other writers' changes to other fields are kept.

        Args:
            memory_id: The id of the step.
            **changes: The new values, under the names of `RewardMemory`'s fields.

        Raises:
            NotFoundError: No step has that id.
        """
        with edits.editing(self._core, checks.name("id", memory_id)):
            return updates.patch(self._core, memory_id, changes)

    def delete(self, memory_id: str) -> bool:
        """Erase a step or a lesson, with its transitions, and give whether it existed."""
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
        """The action with the best mean immediate reward in similar states, and that mean.

        As `search` does, it first embeds any chat turns that have no vector yet.

        Args:
            state_description: The state in words, or a `Question`, of which only the state is used.
            policy: The name of the policy.
            top_k: How many of the most similar states to consider.
            same_policy_only: Never use other policies. By default they are used if this policy has no similar
                state.

        Returns:
            The action and its mean reward, or `None` if no state is similar.

        Raises:
            InvalidInputError: The question has `avoid`, `avoid_states` or `where`.
        """
        if not isinstance(state_description, Question):
            state_description = Question(checks.text("state_description", state_description))
        policy, top_k = checks.name("policy", policy), checks.count("top_k", top_k)
        stay = checks.flag("same_policy_only", same_policy_only)
        return totals.best_immediate_action(
            self._core, policy, without_limits(state_description), top_k, same_policy_only=stay
        )

    def get_action_stats(self, policy: str = "default") -> dict[str, dict[str, float]]:
        """The `count`, `avg_reward`, `max_reward` and `min_reward` of each action, in code point order."""
        return totals.by_action(self._core.store.action_totals(checks.name("policy", policy)))

    def get_policy_summary(self, policy: str = "default") -> dict[str, float]:
        """The policy's `total`, `avg_reward`, `max_reward`, `min_reward` and `unique_actions`.

        All of them are 0 if the policy has no steps.
        """
        return totals.summary(self._core.store.action_totals(checks.name("policy", policy)))

    def get_by_policy(self, policy: str, limit: int = 100) -> list[RewardMemory]:
        """The policy's first `limit` steps: highest reward first, and then in the order written."""
        return list(self.page(policy, limit=limit).values())

    def page(
        self, policy: str, *, limit: int = 100, after: tuple[float, int] | None = None
    ) -> dict[tuple[float, int], RewardMemory]:
        """A page of the policy's steps, in the order of `get_by_policy`, each under a key for paging.

        Args:
            policy: The name of the policy.
            limit: The size of the page.
            after: The last key of the previous page. It still works if its step has been deleted.
        """
        policy, limit = checks.name("policy", policy), checks.count("limit", limit)
        if after is not None:
            after = checks.page_key("after", after, (float, int))
        nodes = self._core.store.nodes_by_reward(policy, after=after, limit=limit) if limit else []
        return {(float(node.total_reward), node.position): to_record(node) for node in nodes}

    def get_top_rewards(self, limit: int = 10, policy: str = "default") -> list[RewardMemory]:
        """The policy's `limit` steps with the highest rewards, highest first."""
        return self.get_by_policy(policy, limit)

    def record_transition(self, from_id: str, to_id: str, action: str) -> None:
        """Link one step to the step that followed it. The same transition is stored once.

        Args:
            from_id: The id of the earlier step.
            to_id: The id of the later step, in the same policy.
            action: A label for the transition. Values use the earlier step's own action, and not this label.

        Raises:
            NotFoundError: One of the ids names no step.
        """
        edge = Edge(
            checks.name("from_id", from_id), checks.name("to_id", to_id), checks.text("action", action)
        )
        source = self._core.store.nodes([edge.source]).get(edge.source)
        if source is None:
            raise steps.no_such_node("from_id", edge.source)
        steps.record_edges(self._core, source.policy, [edge])

    def get_successor_states(self, memory_id: str, *, depth: int = 1) -> list[dict[str, Any]]:
        """The steps up to `depth` transitions after a step, nearest first, as dicts (`_key` is the id)."""
        return self._around(memory_id, depth, backward=False)

    def get_predecessor_states(self, memory_id: str, *, depth: int = 1) -> list[dict[str, Any]]:
        """The steps up to `depth` transitions before a step, nearest first, as dicts (`_key` is the id)."""
        return self._around(memory_id, depth, backward=True)

    def walk(
        self, ids: Iterable[str], *, depth: int = 1, backward: bool = False, max_nodes: int | None = None
    ) -> dict[str, list[RewardMemory]] | None:
        """For each of several steps, the steps that follow it, nearest first.

        Args:
            ids: The ids of the steps to start from.
            depth: How many transitions to follow.
            backward: Give the steps that come before, instead of those that follow.
            max_nodes: Give up if more than this many steps are reached in all.

        Returns:
            The steps that were reached, by the id that they were reached from, or `None` if the walk gave up.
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
