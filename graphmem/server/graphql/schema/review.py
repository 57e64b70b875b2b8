"""The fields that show an agent's owner how it is doing."""

from datetime import datetime
from typing import Annotated, Any, cast

from strawberry import argument

from graphmem.records import maps, policy_report, transcripts
from graphmem.server.graphql.schema.arguments import (
    EpisodeId,
    Horizon,
    Messages,
    PolicyName,
    StateKey,
    question_of,
)
from graphmem.server.graphql.schema.descriptions import JSON, Info, gives, output
from graphmem.server.graphql.schema.report import Report
from graphmem.server.graphql.schema.transcripts import FoundEpisodes, PolicyMap, RunVerdict, Transcript

Since = Annotated[datetime | None, argument("Only episodes that began then, or later.")]
Until = Annotated[datetime | None, argument("Only episodes that began before then.")]
Having = Annotated[str | None, argument("The `key` of a habit, an error, an arm or a part of the map.")]
Items = Annotated[JSON | None, argument("Only episodes whose `context` has all the items of this object.")]


@output
class Reviewing:
    """A part of `Query`."""

    @gives(Report)
    def report(
        self,
        info: Info,
        policy: PolicyName = "default",
        since: Since = None,
        until: Until = None,
        context: Items = None,
        by: Annotated[str | None, argument("The `context` item to compare the ratings by.")] = None,
    ) -> policy_report.Report:
        """The mean rating over time, costly habits, recurring errors, and the lift that advice brings."""
        return info.context.memory.policy(policy).report(since, until, cast(Any, context), by)

    @gives(PolicyMap)
    def map(
        self,
        info: Info,
        policy: PolicyName = "default",
        since: Since = None,
        until: Until = None,
        context: Items = None,
        limit: Annotated[
            int, argument("How many nodes to give, beside the start and the end.")
        ] = maps.MAP_NODES,
    ) -> maps.PolicyMap:
        """The most used tools, or states or situations, and the main ways between them."""
        return info.context.memory.policy(policy).map(since, until, cast(Any, context), limit=limit)

    @gives(FoundEpisodes)
    def find_episodes(
        self,
        info: Info,
        policy: PolicyName = "default",
        state: Annotated[str | None, argument("Those behind the advice on this situation.")] = None,
        state_key: StateKey = None,
        messages: Messages = None,
        horizon: Horizon = None,
        valid_actions: Annotated[list[str] | None, argument("The actions to choose from there.")] = None,
        action: Annotated[str | None, argument("Those that took this action.")] = None,
        having: Having = None,
        text: Annotated[str | None, argument("Those with this in their id or steps, in any case.")] = None,
        verdict: Annotated[RunVerdict | None, argument("Those that were rated so.")] = None,
        since: Since = None,
        until: Until = None,
        context: Items = None,
        limit: Annotated[int, argument("The size of the page.")] = 50,
        offset: Annotated[int, argument("How many to pass over before it.")] = 0,
    ) -> transcripts.FoundEpisodes:
        """The episodes that match all that is given, the newest first."""
        question = None
        if any(each is not None for each in (state, state_key, messages)):
            question = question_of(state, state_key, messages, horizon=horizon, valid_actions=valid_actions)
        return info.context.memory.policy(policy).find_episodes(
            question,
            action=action,
            having=having,
            text=text,
            verdict=cast(transcripts.RunVerdict, verdict.value) if verdict else None,
            since=since,
            until=until,
            context=cast(Any, context),
            limit=limit,
            offset=offset,
        )

    @gives(Transcript | None)
    def transcript(
        self,
        info: Info,
        episode: EpisodeId,
        policy: PolicyName = "default",
        having: Having = None,
        judged: Annotated[bool, argument("Without it, a chat has no `values`, and comes sooner.")] = True,
    ) -> transcripts.Transcript | None:
        """An episode to read. Null if it has no steps. With `having`, its `step` is where that comes."""
        return info.context.memory.policy(policy).transcript(episode, having=having, judged=judged)
