"""A policy's map, and its episodes as a person reads them."""

import graphmem
from graphmem.records import maps, transcripts
from graphmem.server.graphql.schema.mirrors import enum_of, mirror_of


@mirror_of(maps.Traffic)
class Traffic:
    """The episodes that went one way."""

    key = "Names it on the map. Pass it to `findEpisodes` as `having`, to get them."
    label = "Its name or text, cut at 300 characters. Of edges, only a planner's have one: the action."
    episodes = "Their number."
    succeeded = "How many were rated as a success: see `Report.success`."
    failed = "How many were rated lower."
    mean_reward = "Their mean rating. Null: none is rated."


enum_of(
    maps.MapNodeKind,
    "MapNodeKind",
    "What a node of the map stands for.",
    start="Where episodes begin.",
    end="Where they stop.",
    tool="Calling a tool.",
    command="Running a program in a shell.",
    reply="The reply that ends a chat. Those on the way are left out.",
    state="A planner's state.",
    situation="Several wordings of one, by the most typical.",
)


@mirror_of(graphmem.MapNode)
class MapNode(Traffic):
    """A tool, a state or a situation, with the episodes that came by it."""

    kind = "Which of those."


@mirror_of(graphmem.MapEdge)
class MapEdge(Traffic):
    """The episodes that went from one node straight to another."""

    source = "The first one's key."
    target = "The second one's."


@mirror_of(graphmem.PolicyMap)
class PolicyMap:
    """A whole policy at a glance."""

    nodes = "The most used, in that order."
    edges = "Each one's main ways in and out, and the most used others."
    all_nodes = "The number of nodes, with those left out."
    all_edges = "The number of edges, with those left out."


enum_of(
    transcripts.RunVerdict,
    "RunVerdict",
    "How an episode was rated, against the least rating of a success.",
    succeeded="At or above it.",
    failed="Below it.",
    unrated="It has no rating yet.",
)


@mirror_of(graphmem.EpisodeSummary)
class EpisodeSummary:
    """An episode in a list."""

    id = "Null for a step that has no episode."
    is_chat = "Whether its steps are the turns of a chat."
    started_at = "The time of its first step."
    rating = "A chat's rating, or the sum of a planner's rewards. Null: it has none yet."
    verdict = "What that comes to."
    steps = "The number of its steps."
    opening = "Its first request or state, cut at 300 characters."
    title = "Its opening in one line, less most of a preamble that other episodes share."
    actions = "Its first twelve actions."
    path = "The same, with the programs that a shell ran in its place."
    context = "The caller's own data."
    step = "The index of its first step that was searched for. Null: none was."


@mirror_of(graphmem.FoundEpisodes)
class FoundEpisodes:
    """A page of the episodes that match."""

    total = "How many match."
    episodes = "Those on this page, the newest first."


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
    """One thing that was said, done or seen."""

    step = "The index of its step."
    kind = "What it is."
    name = "Its tool, its action, or a state's key. A result follows its own call, and has that name."
    text = "As it is stored, and not masked."


@mirror_of(graphmem.Parting)
class Parting:
    """Where a run left the way of successful ones."""

    step = "The index of that step."
    description = "What they did there, in words."
    episode = "One of them, to compare with. Null for a planner."


@mirror_of(graphmem.Transcript)
class Transcript:
    """One episode, to read."""

    episode = "Its facts."
    held_out = "Whether it was held out from advice. Null: it was in neither arm."
    lines = "In order."
    values = (
        "What to expect before each step, and at the end: by the judge, which has not seen this chat, or by"
        " the value of a planner's state. Null: not known."
    )
    reliable = "Whether the judge beat chance on held-out tasks. Null: it was not asked."
    parting = "Null if it succeeded, or no such step is known."
