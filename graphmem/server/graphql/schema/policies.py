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
    "What quoted examples show. Credentials are always hidden.",
    masked="Of others' chats, only names of tools and words that five users have used.",
    full="Everything else: for a store of one person.",
    none="Nothing is quoted.",
)


@mirror_of(graphmem.PolicySettings)
class PolicySettings:
    """A policy's stored settings."""

    discount = "What a reward one step later is worth, from 0 to below 1."
    min_similarity = "The lowest cosine at which a state counts as similar."
    generalize = "Whether a learned model may shape the advice."
    finished_only = "Whether an episode counts only once it is finished."
    examples = "What quoted examples show."
    holdout = "The share of episodes to which `advise` says nothing."
    success = "The least rating of a successful run. Null: it is derived from the ratings."
    user_key = "The `context` item that names a chat's user, who may see quotes of it whole."
    project_key = "The `context` item that names a chat's project, whose own runs advise it first."
    lessons = "The policy of lessons that `advise` shows, and that `learn` writes to. Null: none is shown."

    @gives(float | None)
    @staticmethod
    def half_life(settings: Parent[graphmem.PolicySettings]) -> float | None:
        """The seconds after which an observation weighs half as much. Null: no decay."""
        return None if settings.half_life is None else settings.half_life.total_seconds()


@output
class PolicySummary:
    """A policy's size and immediate rewards. All are 0 where it has no nodes."""

    total: int = doc("The number of reward nodes.")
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
    """A figure, with its 95% interval."""

    value = "The figure."
    low = "The interval's lower end."
    high = "The interval's upper end."


@mirror_of(graphmem.Comparison)
class Comparison:
    """One figure for graphmem, beside two baselines."""

    graphmem = "For graphmem's advice."
    commonest_action = "For always taking the commonest action."
    nearest_state = "For copying the nearest state."


@mirror_of(graphmem.JudgeTrial)
class JudgeTrial:
    """The judge on rated chats, each judged without the runs of its own task."""

    reliable = "Whether it did better than under every shuffle of the ratings."
    runs = "The number of chats judged."
    tasks = "The number of tasks whose runs differ in their ratings."
    separation = (
        "The chance that it values a task's better run above a worse one. Null: there is no such task."
    )


@mirror_of(graphmem.Analysis)
class Analysis:
    """How far the advice can be trusted on a policy's own log."""

    findings = "The report in plain words, a paragraph each, the most important first."
    created_at = "When it was made."
    outdated = "Whether the policy has since grown or shrunk by a quarter."
    steps = "The number of steps analysed."
    states = "The number of distinct states."
    actions = "The number of distinct actions."
    episodes = "The number of episodes."
    repeated_states = "The share of steps whose state is also another step's."
    repeated_actions = "The share of steps whose action is also another step's."
    verdicts = "The learned model: situations, usual_first, merits or precedents."
    generalizes = "Whether a learned model shapes the advice."
    group_by = "The `context` item that kept episodes on one side of the split, if any."
    held_out_episodes = "How many episodes were judged without their own steps."
    agreement = (
        "The share of the better episodes' steps at which the advice is the action taken. Null: unknown."
    )
    separation = (
        "The chance that values rate a better episode above a worse one; 0.5 is a coin's. Null: unknown."
    )
    signal = "Whether `separation` is clearly above 0.5. Null: unknown."
    judge = "The judge's test of itself. Null without enough rated chats."


enum_of(
    steps.PolicyKind,
    "PolicyKind",
    "What a policy holds. Its first write decides.",
    steps="Steps and rewards.",
    experience="MemRL's lessons.",
)


enum_of(
    reports.AnalysisStatus,
    "AnalysisStatus",
    "Whether a policy's analysis fits its log.",
    current="It does.",
    outdated="The log has grown or shrunk by a quarter.",
    missing="There is none.",
)


@mirror_of(graphmem.Statistics)
class Statistics(PolicySummary):
    """A policy's sizes and immediate rewards."""

    policy = "Its name."
    kind = "What it holds. Null if it has no nodes yet."
    episodes = "The number of episodes."
    states = "The number of distinct states."
    analysis = "Null for a policy that holds no steps, and so needs none."
    settings = "Its stored settings."
    actions: list[ActionStats] = doc("Each action's immediate rewards, in code point order.")


@mirror_of(graphmem.PolicyInfo)
class Policy:
    """A decision domain with one reward scale."""

    kind = "What it holds. Null if it has only been configured."
    name = "Its name."
    settings = "Its stored settings."
    written = "The number of its nodes, deleted ones too."
    analyzed = "Whether it has a stored analysis."
    revision = "Differs after each write."

    @gives(PolicySummary)
    @staticmethod
    def summary(policy: Parent[PolicyInfo], info: Info) -> SimpleNamespace:
        """Its size and immediate rewards."""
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
        policy: Parent[PolicyInfo], info: Info, limit: Annotated[int, argument("How many to give.")] = 10
    ) -> list[graphmem.RewardMemory]:
        """The nodes with the highest rewards, highest first."""
        return info.context.memory.reward.get_top_rewards(limit, policy.name)

    @gives(RewardConnection)
    @staticmethod
    def rewards(policy: Parent[PolicyInfo], info: Info, first: First = 100, after: After = None) -> Page:
        """Its reward nodes, highest reward first, then in the order written."""

        def load(key: tuple[float, int] | None, limit: int) -> list[tuple[object, tuple[object, ...]]]:
            nodes = info.context.memory.reward.page(policy.name, limit=limit, after=key)
            return [(node, place) for place, node in nodes.items()]

        return page(first, after, (float, int), load)

    @gives(EpisodeConnection)
    @staticmethod
    def episodes(policy: Parent[PolicyInfo], info: Info, first: First = 100, after: After = None) -> Page:
        """Its episodes, newest first."""

        def load(key: tuple[str] | None, limit: int) -> list[tuple[object, tuple[object, ...]]]:
            found = info.context.memory.policy(policy.name).episodes(
                limit=limit, after=key[0] if key else None
            )
            return [(EpisodeRef(policy.name, episode.id), (episode.id,)) for episode in found]

        return page(first, after, (str,), load)

    @gives(Analysis | None)
    @staticmethod
    def analysis(policy: Parent[PolicyInfo], info: Info) -> graphmem.Analysis | None:
        """Its stored analysis. Null if it has none."""
        return info.context.memory.policy(policy.name).analysis() if policy.analyzed else None
