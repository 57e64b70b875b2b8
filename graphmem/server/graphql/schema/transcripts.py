"""A policy's map, and its episodes as a person reads them."""

import graphmem
from graphmem.records import maps, transcripts
from graphmem.server.graphql.schema.mirrors import enum_of, mirror_of


@mirror_of(maps.Traffic)
class Traffic:
    """The episodes that passed one node or edge of a map."""


enum_of(
    maps.MapNodeKind,
    "MapNodeKind",
    "What a node of the map stands for.",
    start="Where episodes begin.",
    end="Where episodes stop.",
    tool="Calling a tool.",
    command="Running a program in a shell.",
    reply="The reply that ends a chat. Earlier replies are left out.",
    state="A planner's state.",
    situation="A learned situation, labelled with its most typical wording.",
)


@mirror_of(graphmem.MapNode)
class MapNode(Traffic):
    """A node of a map: a tool, a command or the last reply of chats, or a planner's state or situation."""


@mirror_of(graphmem.MapEdge)
class MapEdge(Traffic):
    """An edge of a map, with the episodes that went straight from one node to another."""


@mirror_of(graphmem.PolicyMap)
class PolicyMap:
    """A whole policy as a small graph."""


enum_of(
    transcripts.RunVerdict,
    "RunVerdict",
    "Whether an episode's rating reaches the policy's threshold of success.",
    succeeded="The rating is at or above the threshold.",
    failed="The rating is below the threshold.",
    unrated="The episode has no rating yet.",
)


@mirror_of(graphmem.EpisodeSummary)
class EpisodeSummary:
    """One episode in a list of episodes."""


@mirror_of(graphmem.FoundEpisodes)
class FoundEpisodes:
    """One page of the episodes that match a search."""


enum_of(
    transcripts.LineKind,
    "LineKind",
    "What a line of a transcript is.",
    user="What the user said.",
    reply="What the agent said.",
    call="A tool's arguments, or a shell's command.",
    result="What came of a call or an action.",
    error="A result that went wrong.",
    stopped="The result of a call that was rejected or interrupted.",
    state="A planner's state.",
    action="A planner's action, with its reward.",
)


@mirror_of(graphmem.TranscriptLine)
class TranscriptLine:
    """One thing that was said, done or seen in an episode."""


@mirror_of(graphmem.Parting)
class Parting:
    """The step at which a run diverged from successful runs."""


@mirror_of(graphmem.Transcript)
class Transcript:
    """One whole episode to read, unmasked."""
