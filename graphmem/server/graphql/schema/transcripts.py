"""A policy's map, and its episodes as a person reads them."""

import enum
from datetime import datetime

import strawberry
from strawberry import ID

from graphmem.server.graphql.schema.descriptions import JSON, doc, output


@output
class Traffic:
    """The episodes that went one way."""

    key: str = doc("Names it on the map. Pass it to `findEpisodes` as `having`, to get them.")
    label: str = doc(
        "Its name or text, cut at 300 characters. Of edges, only a planner's have one: the action."
    )
    episodes: int = doc("Their number.")
    succeeded: int = doc("How many were rated in the upper half of the policy's ratings.")
    failed: int = doc("How many were rated in the lower half.")
    mean_reward: float | None = doc("Their mean rating. Null: none is rated.")


@strawberry.enum(description="What a node of the map stands for.")
class MapNodeKind(enum.Enum):
    START = strawberry.enum_value("start", description="Where episodes begin.")
    END = strawberry.enum_value("end", description="Where they stop.")
    TOOL = strawberry.enum_value("tool", description="Calling a tool.")
    COMMAND = strawberry.enum_value("command", description="Running a program in a shell.")
    REPLY = strawberry.enum_value(
        "reply", description="The reply that ends a chat. Those on the way are left out."
    )
    STATE = strawberry.enum_value("state", description="A planner's state.")
    SITUATION = strawberry.enum_value(
        "situation", description="Several wordings of one, by the most typical."
    )


@output
class MapNode(Traffic):
    """A tool, a state or a situation, with the episodes that came by it."""

    kind: MapNodeKind = doc("Which of those.")


@output
class MapEdge(Traffic):
    """The episodes that went from one node straight to another."""

    source: str = doc("The first one's key.")
    target: str = doc("The second one's.")


@output
class PolicyMap:
    """A whole policy at a glance."""

    nodes: list[MapNode] = doc("The most used, in that order.")
    edges: list[MapEdge] = doc("Each one's main ways in and out, and the most used others.")
    all_nodes: int = doc("The number of nodes, with those left out.")
    all_edges: int = doc("The number of edges, with those left out.")


@strawberry.enum(description="How an episode was rated, against the middle of the policy's ratings.")
class RunVerdict(enum.Enum):
    SUCCEEDED = strawberry.enum_value("succeeded", description="At or above it.")
    FAILED = strawberry.enum_value("failed", description="Below it.")
    UNRATED = strawberry.enum_value("unrated", description="It has no rating yet.")


@output
class EpisodeSummary:
    """An episode in a list."""

    id: ID | None = doc("Null for a step that has no episode.")
    is_chat: bool = doc("Whether its steps are the turns of a chat.")
    started_at: datetime = doc("The time of its first step.")
    rating: float | None = doc("A chat's rating, or the sum of a planner's rewards. Null: it has none yet.")
    verdict: RunVerdict = doc("What that comes to.")
    steps: int = doc("The number of its steps.")
    opening: str = doc("Its first request or state, cut at 300 characters.")
    actions: list[str] = doc("Its first twelve actions.")
    context: JSON = doc("The caller's own data.")
    step: int | None = doc("The index of its first step that was searched for. Null: none was.")


@output
class FoundEpisodes:
    """A page of the episodes that match."""

    total: int = doc("How many match.")
    episodes: list[EpisodeSummary] = doc("Those on this page, the newest first.")


@strawberry.enum(description="What a line of a transcript is.")
class LineKind(enum.Enum):
    USER = strawberry.enum_value("user", description="What the user said.")
    REPLY = strawberry.enum_value("reply", description="What the agent said.")
    CALL = strawberry.enum_value("call", description="A tool's arguments, or a shell's command.")
    RESULT = strawberry.enum_value("result", description="What came of a call or an action.")
    ERROR = strawberry.enum_value("error", description="A result that went wrong.")
    STATE = strawberry.enum_value("state", description="A planner's state.")
    ACTION = strawberry.enum_value("action", description="A planner's action, with its reward.")


@output
class TranscriptLine:
    """One thing that was said, done or seen."""

    step: int = doc("The index of its step.")
    kind: LineKind = doc("What it is.")
    name: str | None = doc("Its tool or action, if it has one.")
    text: str = doc("As it is stored, and not masked.")


@output
class Parting:
    """Where a run left the way of successful ones."""

    step: int = doc("The index of that step.")
    description: str = doc("What they did there, in words.")
    episode: ID | None = doc("One of them, to compare with. Null for a planner.")


@output
class Transcript:
    """One episode, to read."""

    episode: EpisodeSummary = doc("Its facts.")
    held_out: bool | None = doc("Whether it was held out from advice. Null: it was in neither arm.")
    lines: list[TranscriptLine] = doc("In order.")
    values: list[float | None] = doc(
        "What to expect before each step, and at the end: by the judge, which has not seen this chat, or by "
        "the value of a planner's state. Null: not known."
    )
    reliable: bool | None = doc("Whether the judge beat chance on held-out tasks. Null: it was not asked.")
    parting: Parting | None = doc("Null if it succeeded, or no such step is known.")
