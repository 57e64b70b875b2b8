"""Policies: their settings, statistics and analyses."""

from types import SimpleNamespace
from typing import Annotated

from strawberry import Parent, argument

import graphmem
from graphmem.records import reports, steps
from graphmem.records.reports import PolicyInfo
from graphmem.server.graphql.schema.connections import After, First, Page, page
from graphmem.server.graphql.schema.descriptions import Info, doc, gives, output
from graphmem.server.graphql.schema.mirrors import enum_of, mirror_of
from graphmem.server.graphql.schema.rewards import EpisodeConnection, EpisodeRef, Reward, RewardConnection

enum_of(
    steps.Examples,
    "Examples",
    "How much of other users' chats a quote may show. Credentials are always hidden.",
    masked="Only the names of tools, and words that five users have used.",
    full="Everything but credentials. This suits a store that one person uses.",
    none="Nothing is quoted.",
)


@mirror_of(graphmem.PolicySettings)
class PolicySettings:
    """A policy's stored settings."""

    examples = "How much of other users' chats a quote may show."

    @gives(float | None)
    @staticmethod
    def half_life(settings: Parent[graphmem.PolicySettings]) -> float | None:
        """The age in seconds at which a step counts half as much. Null means that steps do not decay."""
        return None if settings.half_life is None else settings.half_life.total_seconds()


@output
class PolicySummary:
    """A policy's size and immediate rewards. All are 0 if it has no steps."""

    total: int = doc("The number of steps or lessons.")
    unique_actions: int = doc("The number of distinct actions.")
    avg_reward: float = doc("The mean reward.")
    max_reward: float = doc("The highest reward.")
    min_reward: float = doc("The lowest reward.")

    @gives(int)
    @staticmethod
    def episodes(summary: Parent[SimpleNamespace], info: Info) -> int:
        """The number of episodes."""
        return info.context.memory.policy(summary.policy).count_episodes()


@output
class ActionStats:
    """One action's immediate rewards, over a whole policy."""

    action: str = doc("The action.")
    count: int = doc("How often it was taken.")
    avg_reward: float = doc("Its mean reward.")
    max_reward: float = doc("Its highest reward.")
    min_reward: float = doc("Its lowest reward.")


def action_stats(by_action: dict[str, dict[str, float]]) -> list[SimpleNamespace]:
    return [SimpleNamespace(action=action, **figures) for action, figures in by_action.items()]


@mirror_of(graphmem.Estimate)
class Estimate:
    """A figure with its 95% interval."""


@mirror_of(graphmem.Comparison)
class Comparison:
    """One figure for graphmem, beside the same figure for two baselines."""


@mirror_of(graphmem.JudgeTrial)
class JudgeTrial:
    """A test of the judge, in which each rated chat is judged without the runs of its own task."""


@mirror_of(graphmem.Analysis)
class Analysis:
    """How far the advice can be trusted, as tested on a policy's own episodes."""


enum_of(
    steps.PolicyKind,
    "PolicyKind",
    "What a policy holds. Its first write decides.",
    steps="Steps, of planners or of chats.",
    experience="Lessons.",
)


enum_of(
    reports.AnalysisStatus,
    "AnalysisStatus",
    "Whether a policy's analysis is current.",
    current="The analysis is current.",
    outdated="The policy has grown or shrunk by a quarter, or a setting that values depend on has changed.",
    missing="The policy has no analysis.",
)


@mirror_of(graphmem.Statistics)
class Statistics(PolicySummary):
    """A policy's sizes and immediate rewards."""

    episodes: int  # The record has it, so it needs no resolver.
    actions: list[ActionStats] = doc("Each action's immediate rewards, in code point order.")


@mirror_of(graphmem.PolicyInfo)
class Policy:
    """A stored policy at a glance."""

    @gives(PolicySummary)
    @staticmethod
    def summary(policy: Parent[PolicyInfo], info: Info) -> SimpleNamespace:
        """The policy's size and immediate rewards."""
        return SimpleNamespace(
            policy=policy.name, **info.context.memory.reward.get_policy_summary(policy.name)
        )

    @gives(list[ActionStats])
    @staticmethod
    def action_stats(policy: Parent[PolicyInfo], info: Info) -> list[SimpleNamespace]:
        """Each action's immediate rewards, in code point order."""
        return action_stats(info.context.memory.reward.get_action_stats(policy.name))

    @gives(list[Reward])
    @staticmethod
    def top_rewards(
        policy: Parent[PolicyInfo],
        info: Info,
        limit: Annotated[int, argument("The most steps to give.")] = 10,
    ) -> list[graphmem.RewardMemory]:
        """The steps with the highest rewards, highest first."""
        return info.context.memory.reward.get_top_rewards(limit, policy.name)

    @gives(RewardConnection)
    @staticmethod
    def rewards(policy: Parent[PolicyInfo], info: Info, first: First = 100, after: After = None) -> Page:
        """The policy's steps, highest reward first, then in the order written."""

        def load(key: tuple[float, int] | None, limit: int) -> list[tuple[object, tuple[object, ...]]]:
            nodes = info.context.memory.reward.page(policy.name, limit=limit, after=key)
            return [(node, place) for place, node in nodes.items()]

        return page(first, after, (float, int), load)

    @gives(EpisodeConnection)
    @staticmethod
    def episodes(policy: Parent[PolicyInfo], info: Info, first: First = 100, after: After = None) -> Page:
        """The policy's episodes, newest first."""

        def load(key: tuple[str] | None, limit: int) -> list[tuple[object, tuple[object, ...]]]:
            found = info.context.memory.policy(policy.name).episodes(
                limit=limit, after=key[0] if key else None
            )
            return [(EpisodeRef(policy.name, episode.id), (episode.id,)) for episode in found]

        return page(first, after, (str,), load)

    @gives(Analysis | None)
    @staticmethod
    def analysis(policy: Parent[PolicyInfo], info: Info) -> graphmem.Analysis | None:
        """The policy's stored analysis. Null if it has none."""
        return info.context.memory.policy(policy.name).analysis() if policy.analyzed else None
