"""The fields that show an agent's owner how it is doing."""

from typing import Any

import graphmem
from graphmem import Policy, Question
from graphmem.records.question import DECISION_FIELDS
from graphmem.server.graphql.schema.arguments import CHAT, Arguments, PolicyName, asks, question_of, takes
from graphmem.server.graphql.schema.descriptions import Info, gives, output
from graphmem.server.graphql.schema.previews import Preview
from graphmem.server.graphql.schema.report import Correction, Group, Report
from graphmem.server.graphql.schema.transcripts import FoundEpisodes, PolicyMap, Transcript

_ITEMS = "Only episodes whose `context` has all the items of this object."


def _optional_question(**fields: Any) -> Question | None:
    is_asked = any(fields[name] is not None for name in ("state", "state_key", "messages"))
    return question_of(**fields) if is_asked else None


@output
class ReviewFields:
    """The fields of `Query` that give the report, the map and episodes to read."""

    @gives(Report)
    @takes(Policy.report, context=_ITEMS, by="The `context` item to compare the ratings by.")
    def report(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> graphmem.Report:
        """The mean rating over time, costly habits, recurring errors, and the lift that advice brings."""
        return info.context.memory.policy(policy).report(**arguments)

    @gives(PolicyMap)
    @takes(Policy.map, context=_ITEMS, limit="How many nodes to give, beside the start and the end.")
    def map(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> graphmem.PolicyMap:
        """The most used tools, or states or situations, and the main ways between them."""
        return info.context.memory.policy(policy).map(**arguments)

    @gives(FoundEpisodes)
    @asks(
        Policy.find_episodes,
        _optional_question,
        DECISION_FIELDS,
        state="Those behind the advice on this situation.",
        valid_actions="The actions to choose from there.",
        action="Those that took this action.",
        text="Those with this in their id or steps, in any case.",
        verdict="Those that were rated so.",
        context=_ITEMS,
        limit="The size of the page.",
        offset="How many to pass over before it.",
    )
    def find_episodes(
        self, info: Info, question: Question | None, arguments: Arguments, policy: PolicyName = "default"
    ) -> graphmem.FoundEpisodes:
        """The episodes that match all that is given, the newest first."""
        return info.context.memory.policy(policy).find_episodes(question, **arguments)

    @gives(Transcript | None)
    @takes(Policy.transcript, judged="Without it, a chat has no `values`, and comes sooner.")
    def transcript(
        self, info: Info, arguments: Arguments, policy: PolicyName = "default"
    ) -> graphmem.Transcript | None:
        """An episode to read. Null if it has no steps. With `having`, its `step` is where that comes."""
        return info.context.memory.policy(policy).transcript(**arguments)

    @gives(Preview)
    @takes(Policy.preview, messages=CHAT, context="Who asks, and in which project, as in `advise`.")
    def preview(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> graphmem.Preview:
        """The text that `advise` would give a new episode, and the like runs behind it. Nothing is stored."""
        return info.context.memory.policy(policy).preview(**arguments)

    @gives(list[Correction])
    @takes(Policy.corrections, context=_ITEMS, limit="The most to give.")
    def corrections(
        self, info: Info, arguments: Arguments, policy: PolicyName = "default"
    ) -> list[graphmem.Correction]:
        """The users' corrections that still stand, in their own words, the latest first."""
        return info.context.memory.policy(policy).corrections(**arguments)

    @gives(list[Group])
    @takes(Policy.groups, by="The `context` item's name.")
    def groups(
        self, info: Info, arguments: Arguments, policy: PolicyName = "default"
    ) -> list[graphmem.Group]:
        """The values of a `context` item, each with its episodes' tally: the largest 1,000."""
        return info.context.memory.policy(policy).groups(**arguments)
