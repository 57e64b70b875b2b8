"""What an agent would be told, and the like runs behind that."""

import graphmem
from graphmem.records.previews import TurnOutcome
from graphmem.server.graphql.schema.descriptions import doc
from graphmem.server.graphql.schema.mirrors import enum_of, mirror_of
from graphmem.server.graphql.schema.transcripts import EpisodeSummary

enum_of(
    TurnOutcome,
    "TurnOutcome",
    "What came of a like run's turn.",
    worked="It gave no error, and the run succeeded.",
    failed="It gave no error, but the run failed.",
    erred="Its call gave an error, however the run ended.",
    unrated="It gave no error, and the run has no rating.",
)


@mirror_of(graphmem.LikeRun)
class LikeRun:
    """A stored chat that was at a like point."""

    episode: EpisodeSummary = doc("Its facts. Their `step` is the like turn.")
    outcome = "What came of that turn."


@mirror_of(graphmem.NextAction)
class NextAction:
    """One thing that like runs did next."""

    action = "A tool, a shell's program, or `respond`."
    is_command = "Whether it is a shell's program."
    setting = "The argument that sets it apart from other calls of that tool. Null: none does."
    worked = "The number of like runs in which it worked."
    failed = "The number in which it failed, or gave an error."
    unrated = "The number of the others."
    runs = "Up to 50 of each of the three, the most like first."


@mirror_of(graphmem.Preview)
class Preview:
    """What an agent would be told, and why. Only its `text` is masked."""

    text = "What `advise` would give. It may be empty."
    lines = "The chat, as it was read."
    succeeded = "The number of like runs that succeeded."
    failed = "The number that failed."
    unrated = "The number that have no rating."
    actions = "Up to twenty, the best first. Empty if no run is alike."
