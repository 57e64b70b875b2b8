"""The planner's face: one decision domain."""

from collections.abc import Iterable
from datetime import timedelta
from types import EllipsisType
from typing import TYPE_CHECKING, Any

from graphmem import checks
from graphmem.api.episode import Episode, episode_ids
from graphmem.api.value_backup import ValueBackup
from graphmem.engine.advice import walks
from graphmem.engine.advice.advisor import Advisor
from graphmem.engine.reports import state_graph
from graphmem.engine.runtime.core import Core
from graphmem.engine.runtime.nodes import node_from_step
from graphmem.engine.runtime.settings import settings_of, to_stored
from graphmem.engine.write import recording, rewriting
from graphmem.errors import InvalidInputError
from graphmem.identity import StateRef
from graphmem.records import Advice, Move, Plan, PolicySettings, Step, new_id
from graphmem.reports import Analysis
from graphmem.store.documents import Batch

if TYPE_CHECKING:
    import networkx as nx


class Policy:
    """A decision domain with one reward scale. It exists from its first write.

    Each call that takes a state also takes its `state_key`, and then the text is optional. `horizon` looks
    that many steps ahead; without it, values are backed up to convergence.
    """

    def __init__(self, core: Core, name: str) -> None:
        self._core = core
        self.name = name

    def __repr__(self) -> str:
        return f"Policy({self.name!r})"

    def configure(
        self,
        *,
        discount: float | None = None,
        min_similarity: float | None = None,
        half_life: timedelta | EllipsisType | None = ...,
        generalize: bool | None = None,
        finished_only: bool | None = None,
    ) -> PolicySettings:
        """Store the settings given, and give all of them. `half_life=None` switches decay off."""
        given: dict[str, object] = {
            "discount": discount,
            "min_similarity": min_similarity,
            "generalize": generalize,
            "finished_only": finished_only,
        }
        given = {name: value for name, value in given.items() if value is not None}
        changes = to_stored(given if half_life is ... else given | {"half_life": half_life})
        store = self._core.store
        if changes:
            self._core.retrying(
                lambda: store.commit(Batch(policy=self.name, base=store.head(self.name), settings=changes))
            )
        return settings_of(store.head(self.name))

    def record_steps(self, steps: Iterable[Step]) -> list[str]:
        """Store all of the steps or none, and give their ids. Sending one again, id and all, is a no-op."""
        nodes = checks.each("steps", steps, lambda step: node_from_step(step, self.name))
        recording.record(self._core, self.name, nodes)
        return [node.id for node in nodes]

    def rank_actions(
        self,
        state: str | None = None,
        *,
        valid_actions: Iterable[str] | None = None,
        horizon: int | None = None,
        state_key: str | None = None,
    ) -> list[Advice]:
        """The actions that there is advice on, best first."""
        ref, valid = StateRef.checked(state, state_key), checks.valid_actions(valid_actions)
        advisor = self._advisor(horizon, ref)
        return [advisor.advice(choice) for choice in advisor.rank(ref, valid)]

    def best_action(
        self,
        state: str | None = None,
        *,
        valid_actions: Iterable[str] | None = None,
        horizon: int | None = None,
        state_key: str | None = None,
    ) -> Advice | None:
        """The first of `rank_actions`, or `None` if nothing similar is known."""
        ranked = self.rank_actions(state, valid_actions=valid_actions, horizon=horizon, state_key=state_key)
        return ranked[0] if ranked else None

    def successors(
        self,
        state: str | None = None,
        *,
        action: str | None = None,
        depth: int = 1,
        horizon: int | None = None,
        state_key: str | None = None,
    ) -> list[Move]:
        """The recorded moves within `depth`, breadth first, from this state or else the nearest similar one.

        `action` restricts the first move. Each state is expanded once.
        """
        ref, depth = StateRef.checked(state, state_key), checks.count("depth", depth)
        action = None if action is None else checks.text("action", action)
        return walks.successors(self._advisor(horizon, ref), ref, action, depth)

    def plan(
        self,
        state: str | None = None,
        *,
        max_steps: int = 50,
        horizon: int | None = None,
        state_key: str | None = None,
    ) -> Plan | None:
        """Follow `best_action` and its likeliest outcome. `None` if there is no advice."""
        ref, max_steps = StateRef.checked(state, state_key), checks.count("max_steps", max_steps, 1)
        return walks.plan(self._advisor(horizon, ref), ref, max_steps)

    def value_backup(
        self, *, discount: float | None = None, horizon: int | None = None, observed: bool = False
    ) -> ValueBackup:
        """Every state's value. `observed` averages over the actions taken: what the logged agent earned."""
        discount = None if discount is None else checks.share("discount", discount)
        horizon, observed = checks.horizon(horizon), checks.flag("observed", observed)
        if discount == 1 and horizon is None:
            raise InvalidInputError(
                "A discount of 1 needs a horizon: a loop would pay for ever.", field="discount"
            )
        snapshot = self._core.snapshot(self.name)
        values = snapshot.backed_up(horizon=horizon, discount=discount, observed=observed)
        return ValueBackup(snapshot, values, observed=observed)

    def explain(
        self,
        state: str | None = None,
        *,
        valid_actions: Iterable[str] | None = None,
        max_chars: int = 2000,
        state_key: str | None = None,
    ) -> str:
        """The advice and its evidence, as a text to put in a prompt."""
        from graphmem.engine.advice import explaining

        ref, valid = StateRef.checked(state, state_key), checks.valid_actions(valid_actions)
        max_chars = checks.count("max_chars", max_chars)
        return explaining.explain(self._core, self._advisor(None, ref), ref, valid, max_chars)

    def analyze(self, *, group_by: str | None = None) -> Analysis:
        """Test the log against itself, and store how far its states may stand in for each other.

        `group_by` names a `context` item: episodes that share it stay on one side of the held-out split.
        """
        from graphmem.engine.analysis import analyzing

        return analyzing.analyze(self._core, self.name, checks.optional_name("group_by", group_by))

    def analysis(self) -> Analysis | None:
        """The stored result of the last `analyze`."""
        from graphmem.engine.analysis import analyzing

        return analyzing.stored_analysis(self._core, self.name)

    def episode(self, id: str | None = None) -> Episode:
        """A new episode, or the one with that id."""
        return Episode(self._core, self.name, new_id() if id is None else checks.name("id", id))

    def episodes(self, *, limit: int = 100, after: str | None = None) -> list[Episode]:
        """A page of episodes, newest first. `after` is the id of the last one on the page before."""
        limit, after = checks.count("limit", limit), checks.optional_name("after", after)
        return [self.episode(id) for id in episode_ids(self._core, self.name, limit, after)]

    def delete_where(self, *, context: dict[str, Any]) -> int:
        """Erase the nodes whose `context` has all of those items, and give their number."""
        return rewriting.delete_where(self._core, self.name, context)

    def to_networkx(self) -> "nx.MultiDiGraph[state_graph.GraphNode]":
        """The state graph. A node is a state's text, `("key", its key)`, `("end",)` or `("unfinished",)`.

        Nodes have `text` and, where acted in, `value` and `best_action` (of those tried there). Edges are
        keyed by action, and have `action`, `probability`, `count`, `mean_reward` and `value`.
        """
        return state_graph.to_networkx(Advisor(self._core, self._core.snapshot(self.name)))

    def delete(self) -> bool:
        """Remove the policy and all that is in it. False if there was none."""
        existed = self._core.store.drop_policy(self.name)
        self._core.views.discard(self.name)
        return existed

    def _advisor(self, horizon: int | None, ref: StateRef) -> Advisor:
        horizon = checks.horizon(horizon)
        return Advisor(self._core, self._core.snapshot_for(self.name, ref), horizon)
