"""The fields that show an agent's owner how it is doing."""

from typing import Any

import graphmem
from graphmem import Policy, Question
from graphmem.records.question import DECISION_FIELDS
from graphmem.server.graphql.schema.arguments import Arguments, PolicyName, asks, question_of, takes
from graphmem.server.graphql.schema.descriptions import Info, gives, output
from graphmem.server.graphql.schema.previews import Preview
from graphmem.server.graphql.schema.report import Correction, Group, Report
from graphmem.server.graphql.schema.transcripts import FoundEpisodes, PolicyMap, Transcript


def _optional_question(**fields: Any) -> Question | None:
    is_asked = any(fields[name] is not None for name in ("state", "state_key", "messages"))
    return question_of(**fields) if is_asked else None


@output
class ReviewFields:
    """The fields of `Query` that give the report, the map and episodes to read."""

    @gives(Report)
    @takes(Policy.report)
    def report(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> graphmem.Report:
        """The mean rating over time, costly habits, recurring errors, and the lift that advice brings."""
        return info.context.memory.policy(policy).report(**arguments)

    @gives(PolicyMap)
    @takes(Policy.map)
    def map(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> graphmem.PolicyMap:
        """The policy as a small graph: its most used tools, states or situations, and the paths between."""
        return info.context.memory.policy(policy).map(**arguments)

    @gives(FoundEpisodes)
    @asks(
        Policy.find_episodes,
        _optional_question,
        DECISION_FIELDS,
        state="Find the episodes behind the advice on this state.",
    )
    def find_episodes(
        self, info: Info, question: Question | None, arguments: Arguments, policy: PolicyName = "default"
    ) -> graphmem.FoundEpisodes:
        """A page of the episodes that meet all the given conditions, newest first."""
        return info.context.memory.policy(policy).find_episodes(question, **arguments)

    @gives(Transcript | None)
    @takes(Policy.transcript)
    def transcript(
        self, info: Info, arguments: Arguments, policy: PolicyName = "default"
    ) -> graphmem.Transcript | None:
        """One whole episode to read, unmasked. Null if there is no such episode."""
        return info.context.memory.policy(policy).transcript(**arguments)

    @gives(Preview)
    @takes(Policy.preview)
    def preview(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> graphmem.Preview:
        """The text that `advise` would give a chat, and the similar runs behind it. This stores nothing."""
        return info.context.memory.policy(policy).preview(**arguments)

    @gives(list[Correction])
    @takes(Policy.corrections)
    def corrections(
        self, info: Info, arguments: Arguments, policy: PolicyName = "default"
    ) -> list[graphmem.Correction]:
        """The users' corrections that still stand, in their own words, the latest first."""
        return info.context.memory.policy(policy).corrections(**arguments)

    @gives(list[Group])
    @takes(Policy.groups)
    def groups(
        self, info: Info, arguments: Arguments, policy: PolicyName = "default"
    ) -> list[graphmem.Group]:
        """The episodes' count and mean rating for each value of a `context` item: the 1,000 largest."""
        return info.context.memory.policy(policy).groups(**arguments)
