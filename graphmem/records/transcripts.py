"""Episodes as a person reads them. Their texts are as stored, and not masked."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

RunVerdict = Literal["succeeded", "failed", "unrated"]
LineKind = Literal["user", "reply", "call", "result", "error", "stopped", "state", "action"]


@dataclass(frozen=True, slots=True, kw_only=True)
class EpisodeSummary:
    """One episode in a list of episodes.

    Attributes:
        id: The id of the episode. `None` for a step that has no episode.
        is_chat: Whether the episode is a chat.
        started_at: The time of the first step.
        rating: A chat's rating, or the sum of a planner's rewards. `None` if it has no rating yet.
        verdict: Whether the episode succeeded, failed or is unrated.
        steps: The number of steps.
        opening: The first request or state, cut at 300 characters.
        actions: The first twelve actions.
        context: Your own data about the episode.
        step: The index of the first step that matched the search. `None` if no step did.
        title: The opening in one line, without most of any preamble that other episodes share.
        path: The same as `actions`, but with each shell call replaced by the programs that it ran.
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
    """One page of the episodes that match a search.

    Attributes:
        total: The number of matching episodes, on all pages.
        episodes: The episodes on this page, newest first.
    """

    total: int
    episodes: list[EpisodeSummary]


@dataclass(frozen=True, slots=True, kw_only=True)
class TranscriptLine:
    """One thing that was said, done or seen in an episode.

    Attributes:
        step: The index of the step that the line belongs to.
        kind: What kind of line it is. The result of a call that did not run is a stopped line.
        name: The name of a tool or an action, or a state's key. A result follows its own call, and has that
            call's name if the call is known.
        text: The text as it is stored, unmasked.
    """

    step: int
    kind: LineKind
    name: str | None
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Parting:
    """The step at which a run diverged from successful runs.

    Attributes:
        step: The index of that step.
        description: What the successful runs did there, in words.
        episode: The id of one successful run to compare with. `None` for a planner.
    """

    step: int
    description: str
    episode: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Transcript:
    """One whole episode to read, unmasked.

    Attributes:
        episode: A summary of the episode.
        held_out: Whether the episode was held out from advice. `None` if it was in neither arm of a holdout.
        lines: What was said, done and seen, in order.
        values: What to expect before each step, and at the end. For a chat, these are the predictions of a
            judge that has not seen the chat. For a planner, they are the states' values. An unknown value is
            `None`.
        reliable: Whether that judge beat chance on held-out tasks. `None` if the judge was not asked.
        parting: Where the run diverged from successful runs. `None` if it succeeded, or if no such step is
            known.
    """

    episode: EpisodeSummary
    held_out: bool | None
    lines: list[TranscriptLine]
    values: list[float | None]
    reliable: bool | None
    parting: Parting | None
