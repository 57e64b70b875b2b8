"""What an agent would be told, and the runs behind that. It is the owner's view, so runs are not masked."""

from dataclasses import dataclass
from typing import Literal

from graphmem.records.transcripts import EpisodeSummary, TranscriptLine

TurnOutcome = Literal["worked", "failed", "erred", "unrated"]


@dataclass(frozen=True, slots=True, kw_only=True)
class LikeRun:
    """A similar run: a stored chat that had the same kind of request and reached the same stage.

    Attributes:
        episode: A summary of the run. Its `step` is the index of the similar turn.
        outcome: What came of that turn. A call that gave an error has erred, however the run ended.
    """

    episode: EpisodeSummary
    outcome: TurnOutcome


@dataclass(frozen=True, slots=True, kw_only=True)
class NextAction:
    """One action that similar runs took next.

    Attributes:
        action: A tool, a shell program, or `respond` for a reply.
        is_command: Whether the action is a shell program.
        setting: The argument that distinguishes this action from other calls of the same tool, if one does.
        worked: The number of similar runs in which the action worked.
        failed: The number of similar runs in which the action failed or gave an error.
        unrated: The number of similar runs that took the action with no error, and have no rating.
        runs: Up to 50 runs of each of those three kinds, most similar first.
    """

    action: str
    is_command: bool
    setting: str | None
    worked: int
    failed: int
    unrated: int
    runs: list[LikeRun]


@dataclass(frozen=True, slots=True, kw_only=True)
class Preview:
    """What `advise` would tell an agent, and why. Only its `text` is masked.

    Attributes:
        text: The text that `advise` would give. It may be empty.
        lines: The chat, as it was read.
        succeeded: The number of similar runs that succeeded.
        failed: The number of similar runs that failed.
        unrated: The number of similar runs that have no rating.
        actions: Up to twenty actions that similar runs took next, best first.
    """

    text: str
    lines: list[TranscriptLine]
    succeeded: int
    failed: int
    unrated: int
    actions: list[NextAction]
