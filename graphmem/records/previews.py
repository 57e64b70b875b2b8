"""What an agent would be told, and the runs behind that. It is the owner's view, so runs are not masked."""

from dataclasses import dataclass
from typing import Literal

from graphmem.records.transcripts import EpisodeSummary, TranscriptLine

TurnOutcome = Literal["worked", "failed", "erred", "unrated"]


@dataclass(frozen=True, slots=True, kw_only=True)
class LikeRun:
    """A stored chat that was at a like point, which is its `episode.step`.

    The `outcome` is "erred" if the call there gave an error, however the run ended.
    """

    episode: EpisodeSummary
    outcome: TurnOutcome


@dataclass(frozen=True, slots=True, kw_only=True)
class NextAction:
    """One thing that like runs did next. `action` is a tool, "respond", or if it `is_command` a program.

    `setting` is the argument that sets it apart from other calls of that tool, if one does. It `worked` in so
    many runs, `failed` or gave an error in so many, and so many are `unrated`. `runs` has up to 50 of each
    of the three, the most like first.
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
    """The `text` that `advise` would give a chat, and the `actions` that like runs took next, the best first.

    `lines` are the chat as it was read. `succeeded`, `failed` and `unrated` count all the like runs.
    """

    text: str
    lines: list[TranscriptLine]
    succeeded: int
    failed: int
    unrated: int
    actions: list[NextAction]
