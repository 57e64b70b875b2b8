"""Episodes as a person reads them. Their texts are as stored, and not masked."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

RunVerdict = Literal["succeeded", "failed", "unrated"]


@dataclass(frozen=True, slots=True, kw_only=True)
class EpisodeSummary:
    """`id` is `None` for a step with no episode.

    `opening` is the first request or state, and `actions` are the first few of its `steps`. `step` is the
    index of the first one that was searched for, if any.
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


@dataclass(frozen=True, slots=True, kw_only=True)
class FoundEpisodes:
    """A page of the `total` that match, the newest first."""

    total: int
    episodes: list[EpisodeSummary]


@dataclass(frozen=True, slots=True, kw_only=True)
class TranscriptLine:
    """One thing that was said, done or seen at the `step` of that index. A call or an action has a `name`."""

    step: int
    kind: Literal["user", "reply", "call", "result", "error", "state", "action"]
    name: str | None
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Parting:
    """The step at which a run left the way of successful ones, such as the `episode` of that id."""

    step: int
    description: str
    episode: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Transcript:
    """One episode, to read. `held_out` is `None` if it was in neither arm of a holdout.

    `values` has one item more than it has steps: what to expect before each, and at the end. For a chat they
    are the judge's, which has not seen this episode, and `reliable` is the judge's. For a planner they are
    the states' values. Those that are not known are `None`.
    """

    episode: EpisodeSummary
    held_out: bool | None
    lines: list[TranscriptLine]
    values: list[float | None]
    reliable: bool | None
    parting: Parting | None
