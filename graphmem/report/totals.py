"""Statistics of immediate rewards, from the totals that the store adds up."""

import math
from collections.abc import Sequence
from typing import Any

from graphmem.records.question import Question
from graphmem.replica.core import Core
from graphmem.replica.rules_in_force import Bans
from graphmem.replica.stored_log import StoredLog
from graphmem.store.documents import ActionTotals, Head
from graphmem.store.settings import settings_of


def best_immediate_action(
    core: Core, policy: str, question: Question, top_k: int, *, same_policy_only: bool
) -> tuple[str, float] | None:
    """The action with the best mean reward in the `top_k` nearest states, and that mean.

    If none of the policy's states is similar enough, all policies are searched, unless `same_policy_only`.
    """
    # Only texts are searched, so a key alone stands for the one that it is stored with.
    text = question.text or StoredLog(core, core.snapshot(policy)).text(question)
    if text is None:
        return None
    head = core.store.head(policy)
    least = settings_of(head).min_similarity
    bans = Bans.of(head, question.context)
    banned = bans.at(StoredLog(core, core.snapshot(policy)), question) if bans else ()
    scopes: list[Head | None] = [head] if head and head.kind == "steps" else []
    for scope in scopes if same_policy_only else [*scopes, None]:
        hits = core.nearest_states(scope, text, top_k)
        similar = [hit.state_id for hit in hits if round(hit.similarity, 9) >= least]
        found = core.store.action_totals_of_states(similar) if similar else []
        if totals := [each for each in found if each.action not in banned]:
            best = min(totals, key=lambda of: (-_mean([of]), -of.nodes, of.action))
            return best.action, _mean([best])
    return None


def by_action(totals: Sequence[ActionTotals]) -> dict[str, dict[str, float]]:
    return {of.action: {"count": of.nodes, **_reward_stats([of])} for of in sorted(totals)}


def summary(totals: Sequence[ActionTotals]) -> dict[str, Any]:
    return {"total": sum(of.nodes for of in totals), **_reward_stats(totals), "unique_actions": len(totals)}


def _reward_stats(totals: Sequence[ActionTotals]) -> dict[str, float]:
    return {
        "avg_reward": _mean(totals) if totals else 0.0,
        "max_reward": float(max((of.highest for of in totals), default=0)),
        "min_reward": float(min((of.lowest for of in totals), default=0)),
    }


def _mean(totals: Sequence[ActionTotals]) -> float:
    """The mean reward, rounded to twelve digits of the largest, because stores add in different orders."""
    lowest, highest = min(of.lowest for of in totals), max(of.highest for of in totals)
    if lowest == highest:
        return float(lowest)
    mean = math.fsum(of.total for of in totals) / sum(of.nodes for of in totals)
    return round(mean, 12 - math.floor(math.log10(max(-lowest, highest)))) + 0.0
