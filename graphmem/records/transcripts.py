"""Episodes as a person reads them. Their texts are as stored, and not masked."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

RunVerdict = Literal["succeeded", "failed", "unrated"]
LineKind = Literal["user", "reply", "call", "result", "error", "stopped", "state", "action"]


@dataclass(frozen=True, slots=True, kw_only=True)
class EpisodeSummary:
    """One episode in a list of episodes. `id` is `None` for a step with no episode.

    `opening` is its first request or state. `title` is that in one line, less most of a preamble that other
    episodes share. `steps` is its number of steps, and `actions` are the actions of the first few. `path` is
    the same with a shell's programs in its place. `step` is the index of the first step that matched the
    search, if any did.
    """

    id: str | None
    is_chat: bool
    started_at: datetime
    rating: float | None
    verdict: RunVerdict
    steps: int
    opening: str
    actions: list[str]
    context: dict[str, Any]
    step: int | None
    title: str = ""
    path: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True, kw_only=True)
class FoundEpisodes:
    """One page of the episodes that match a search, the newest first. `total` counts all that match."""

    total: int
    episodes: list[EpisodeSummary]


@dataclass(frozen=True, slots=True, kw_only=True)
class TranscriptLine:
    """One thing that was said, done or seen in an episode.

    `step` is the index of its step. `name` is a tool, an action, or a state's key. A result follows its own
    call and has that call's name, unless no call is known. It is "stopped" if its call did not run.
    """

    step: int
    kind: LineKind
    name: str | None
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Parting:
    """The step at which a run left the way of successful runs. `episode` is the id of one of those."""

    step: int
    description: str
    episode: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Transcript:
    """One whole episode, to read. `held_out` is `None` if it was in neither arm of a holdout.

    `values` has what to expect before each step and at the end, so it has one item more than there are steps.
    For a chat, the values come from the judge, which has not seen this episode, and `reliable` says whether
    that judge is. For a planner, they are the states' values. A value that is not known is `None`.
    """

    episode: EpisodeSummary
    held_out: bool | None
    lines: list[TranscriptLine]
    values: list[float | None]
    reliable: bool | None
    parting: Parting | None
