"""A policy at a glance."""

from typing import Any, Literal

from graphmem.api.memory import AgentMemory, core_of
from graphmem.engine.analysis.analyzing import stored_analysis
from graphmem.engine.reports.browsing import count_episodes
from graphmem.engine.runtime.core import Core
from graphmem.engine.runtime.settings import settings_of
from graphmem.store.documents import Head
from graphmem.values import arrays


def policy_statistics(memory: AgentMemory, policy: str) -> dict[str, Any]:
    """`get_policy_summary`, with the policy's other sizes, its settings and `get_action_stats`."""
    core = core_of(memory)
    with core.view(policy) as view:
        head, rows = view.head, view.table.rows
        states = len(arrays.distinct(rows["state"][rows["live"]]))
    return {
        "policy": policy,
        "kind": head.kind if head else None,
        **memory.reward.get_policy_summary(policy),
        "episodes": count_episodes(core, policy),
        "states": states,
        "analysis": analysis_status(core, head) if head else None,
        "settings": settings_of(head),
        "actions": memory.reward.get_action_stats(policy),
        "policies": memory.policies(),
    }


def analysis_status(core: Core, head: Head) -> Literal["current", "outdated", "missing"] | None:
    """`None` for a policy that holds no steps, and so needs none."""
    if head.kind != "steps":
        return None
    analysis = stored_analysis(core, head.policy)
    return "missing" if analysis is None else "outdated" if analysis.outdated else "current"
