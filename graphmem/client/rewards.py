"""Remote reward nodes, as `graphmem.api.rewards` describes them."""

from collections.abc import Iterable
from typing import Any

from graphmem import checks
from graphmem.client import shapes
from graphmem.client.arguments import (
    given,
    of_situation,
)
from graphmem.client.connection import Steps
from graphmem.client.declarations import query
from graphmem.client.handle import Field, Handle, Mode, call
from graphmem.records.changes import check_changeable, step_of
from graphmem.records.cursors import cursor_of, key_of
from graphmem.records.question import Question
from graphmem.records.steps import RewardMemory, as_dict

_KEY = (float, int)


class RemoteRewards(Handle[Mode]):
    """`memory.reward` of a remote memory."""

    @call
    def store(self, memory: RewardMemory) -> Steps[str]:
        return self._mutate("storeReward", **_whole(memory))

    @call
    def retrieve(self, memory_id: str) -> Steps[RewardMemory | None]:
        return self._query("reward", shapes.of(RewardMemory), id=checks.name("memory_id", memory_id))

    @call
    def retrieve_many(self, ids: Iterable[str]) -> Steps[dict[str, RewardMemory]]:
        found = yield from self._in_parts(
            checks.names("ids", ids), lambda part: self._query("rewards", shapes.of(RewardMemory), ids=part)
        )
        return {node.id: node for node in found}

    @query("search")
    def search(self, query: str, top_k: int = 5, *, policy: str | None = None) -> list[RewardMemory]:
        """The steps whose state, action and outcome are most similar to a text, most similar first."""

    @call
    def update(self, memory: RewardMemory) -> Steps[None]:
        yield from self._mutate("replaceReward", **_whole(memory))

    @call
    def patch(self, memory_id: str, /, **changes: Any) -> Steps[RewardMemory]:
        check_changeable(changes)
        if "state_description" in changes:
            changes["state"] = checks.string("state_description", changes.pop("state_description"))
        return self._mutate("updateReward", shapes.of(RewardMemory), id=memory_id, input=changes)

    @call
    def delete(self, memory_id: str) -> Steps[bool]:
        return self._mutate("deleteReward", id=checks.name("memory_id", memory_id))

    @call
    def get_best_action(
        self,
        state_description: str | Question,
        policy: str = "default",
        top_k: int = 20,
        *,
        same_policy_only: bool = False,
    ) -> Steps[tuple[str, float] | None]:
        if not isinstance(state_description, Question):
            state_description = Question(checks.text("state_description", state_description))
        best = yield from self._query(
            "bestImmediateAction",
            shapes.dict_of("action", "mean_reward"),
            **of_situation(state_description),
            policy=policy,
            top_k=top_k,
            same_policy_only=same_policy_only,
        )
        return (best["action"], best["mean_reward"]) if best else None

    @call
    def get_action_stats(self, policy: str = "default") -> Steps[dict[str, dict[str, float]]]:
        return dict((yield from self._within(_policy(policy), "actionStats", shapes.ACTION_STATS)) or ())

    @call
    def get_policy_summary(self, policy: str = "default") -> Steps[dict[str, float]]:
        summary = yield from self._within(_policy(policy), "summary", shapes.SUMMARY)
        return summary or dict.fromkeys(shapes.SUMMARY.parts, 0)

    @call
    def get_by_policy(self, policy: str, limit: int = 100) -> Steps[list[RewardMemory]]:
        return self._highest(policy, limit)

    @call
    def page(
        self, policy: str, *, limit: int = 100, after: tuple[float, int] | None = None
    ) -> Steps[dict[tuple[float, int], RewardMemory]]:
        cursor = None if after is None else cursor_of(checks.page_key("after", after, _KEY))
        found = yield from self._pages(_policy(policy), "rewards", shapes.of(RewardMemory), limit, cursor)
        return {key_of(cursor, _KEY): node for cursor, node in found.items()}

    @call
    def get_top_rewards(self, limit: int = 10, policy: str = "default") -> Steps[list[RewardMemory]]:
        return self._highest(policy, limit)

    @call
    def record_transition(self, from_id: str, to_id: str, action: str) -> Steps[None]:
        yield from self._mutate(
            "recordTransition", shapes.dict_of("action"), from_id=from_id, to_id=to_id, action=action
        )

    @call
    def get_successor_states(self, memory_id: str, *, depth: int = 1) -> Steps[list[dict[str, Any]]]:
        return self._around(memory_id, "successors", depth)

    @call
    def get_predecessor_states(self, memory_id: str, *, depth: int = 1) -> Steps[list[dict[str, Any]]]:
        return self._around(memory_id, "predecessors", depth)

    @call
    def walk(
        self, ids: Iterable[str], *, depth: int = 1, backward: bool = False, max_nodes: int | None = None
    ) -> Steps[dict[str, list[RewardMemory]] | None]:
        starts = checks.names("ids", ids)
        reached = yield from self._query(
            "walk",
            shapes.of(RewardMemory),
            ids=starts,
            depth=depth,
            backward=backward,
            **given(max_nodes=max_nodes),
        )
        return None if reached is None else dict(zip(starts, reached, strict=True))

    def _highest(self, policy: str, limit: int) -> Steps[list[RewardMemory]]:
        found = yield from self._pages(_policy(policy), "rewards", shapes.of(RewardMemory), limit, None)
        return list(found.values())

    def _around(self, memory_id: str, direction: str, depth: int) -> Steps[list[dict[str, Any]]]:
        start = Field("reward", {"id": checks.name("memory_id", memory_id)})
        return list(
            map(
                as_dict,
                (yield from self._within(start, direction, shapes.of(RewardMemory), depth=depth)) or (),
            )
        )


def _policy(name: str) -> Field:
    return Field("policy", {"name": checks.name("policy", name)})


def _whole(memory: RewardMemory) -> dict[str, Any]:
    """The arguments that send a whole node."""
    return {"step": step_of(memory), "policy": memory.policy} | given(final_reward=memory.final_reward)
