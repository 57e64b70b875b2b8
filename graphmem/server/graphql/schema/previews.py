"""What an agent would be told, and the similar runs behind that."""

import graphmem
from graphmem.records.previews import TurnOutcome
from graphmem.server.graphql.schema.mirrors import enum_of, mirror_of
from graphmem.server.graphql.schema.transcripts import EpisodeSummary

enum_of(
    TurnOutcome,
    "TurnOutcome",
    "What came of a similar run's turn.",
    worked="The turn gave no error, and the run succeeded.",
    failed="The turn gave no error, but the run failed.",
    erred="The turn's call gave an error, however the run ended.",
    unrated="The turn gave no error, and the run has no rating.",
)


@mirror_of(graphmem.LikeRun)
class LikeRun:
    """A similar run: a stored chat that had the same kind of request and reached the same stage."""

    episode: EpisodeSummary


@mirror_of(graphmem.NextAction)
class NextAction:
    """One action that similar runs took next."""


@mirror_of(graphmem.Preview)
class Preview:
    """What `advise` would tell an agent, and why. Only its `text` is masked."""
