"""A policy's sizes and rewards."""

from graphmem.analysis.runner import stored_analysis
from graphmem.records.reports import AnalysisStatus, Statistics
from graphmem.replica.core import Core
from graphmem.report import totals
from graphmem.report.listings import count_episodes
from graphmem.store.documents import Head
from graphmem.store.settings import settings_of
from graphmem.values import arrays


def policy_statistics(core: Core, policy: str) -> Statistics:
    with core.view(policy) as view:
        head, rows = view.head, view.table.rows
        states = len(arrays.distinct(rows["state"][rows["live"]]))
    of_actions = core.store.action_totals(policy)
    return Statistics(
        policy=policy,
        kind=head.kind if head else None,
        **totals.summary(of_actions),
        episodes=count_episodes(core, policy),
        states=states,
        analysis=analysis_status(core, head) if head else None,
        settings=settings_of(head),
        actions=totals.by_action(of_actions),
    )


def analysis_status(core: Core, head: Head) -> AnalysisStatus | None:
    """Whether a policy's analysis is missing, outdated or current. It is `None` if it holds no steps."""
    if head.kind != "steps":
        return None
    analysis = stored_analysis(core, head.policy)
    return "missing" if analysis is None else "outdated" if analysis.outdated else "current"
