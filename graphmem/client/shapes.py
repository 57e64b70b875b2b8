"""For each record, the fields to ask for, and how to make it from the answer."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from datetime import datetime, timedelta
from functools import cached_property
from operator import itemgetter
from typing import Any

from graphmem.client.arguments import camel_case
from graphmem.records import maps, policy_report, report_parts, reports, steps, transcripts


@dataclass(frozen=True)
class Shape:
    """Of one field's value, or of each item if that is a list. Null stays `None`.

    `make` gets a leaf's value, or else its parts by Python's names. `asked` is the field as it is written in
    a query, where that is not its name in camel case. An `is_optional` one has a default to fall back on.
    """

    make: Callable[[Any], Any] = lambda value: value
    parts: Mapping[str, "Shape"] = field(default_factory=dict)
    asked: str = ""
    is_optional: bool = False

    def selection(self, lacking: Collection[str]) -> str:
        asked = [
            (part.asked or key) + part.selection(lacking)
            for _, key, part in self._parts
            if not (part.is_optional and key in lacking)
        ]
        return f" {{ {' '.join(asked)} }}" if asked else ""

    def read(self, value: Any) -> Any:
        if value is None:
            return None
        if not self.parts:
            return self.make(value)
        if isinstance(value, list):
            return list(map(self.read, value))
        return self.make({name: part.read(value[key]) for name, key, part in self._parts if key in value})

    @cached_property
    def _parts(self) -> list[tuple[str, str, "Shape"]]:
        """Each with its names in Python and in the answer."""
        return [
            (name, part.asked.partition("(")[0] or camel_case(name), part)
            for name, part in self.parts.items()
        ]


PLAIN = Shape()


def of(*names: str, **special: Shape) -> Shape:
    """As a dict."""
    return Shape(parts=dict.fromkeys(names, PLAIN) | special)


def only(name: str, shape: Shape = PLAIN) -> Shape:
    return Shape(itemgetter(name), {name: shape})


def _record(kind: Any, /, **special: Shape) -> Shape:
    parts = {
        each.name: replace(special.get(each.name, PLAIN), is_optional=each.default is not MISSING)
        for each in fields(kind)
    }
    return Shape(lambda values: kind(**values), special | parts)


_WORD = Shape(str.lower)
_TIME = Shape(datetime.fromisoformat)
_REWARDS = ("avg_reward", "max_reward", "min_reward")

REWARD = _record(steps.RewardMemory, state_description=Shape(asked="state"), created_at=_TIME)
LESSON = _record(steps.Lesson)
ADVICE = _record(steps.Advice, evidence=only("id"), earned=PLAIN, episodes=PLAIN)
STATE = _record(steps.State, id=Shape(int))
MOVE = _record(steps.Move, state=only("text"), next_state=only("text"))
PLAN = _record(steps.Plan, steps=MOVE, stop_reason=_WORD)
SITUATION = _record(steps.Situation, wordings=Shape(asked="wordings(limit: null)"))
JUDGEMENT = _record(
    steps.Judgement,
    similar=replace(of("episode", "rating"), make=lambda values: steps.RatedEpisode(**values)),
)
SETTINGS = _record(
    steps.PolicySettings, half_life=Shape(lambda seconds: timedelta(seconds=seconds)), examples=_WORD
)
POLICY_INFO = _record(reports.PolicyInfo, kind=_WORD, settings=SETTINGS)
SUMMARY = of("total", *_REWARDS, "unique_actions")
ACTION_STATS = replace(of("action", "count", *_REWARDS), make=lambda values: (values.pop("action"), values))
STATISTICS = replace(
    _record(reports.Statistics, kind=_WORD, analysis=_WORD, settings=SETTINGS, actions=ACTION_STATS),
    make=lambda values: reports.Statistics(**values | {"actions": dict(values["actions"])}),
)
_ESTIMATE = _record(reports.Estimate)
_COMPARISON = _record(
    reports.Comparison, graphmem=_ESTIMATE, commonest_action=_ESTIMATE, nearest_state=_ESTIMATE
)
ANALYSIS = _record(
    reports.Analysis,
    created_at=_TIME,
    agreement=_COMPARISON,
    separation=_COMPARISON,
    judge=_record(reports.JudgeTrial, separation=_ESTIMATE),
)
PUBLISH_REPORT = _record(reports.PublishReport)
TRACE_REPORT = _record(reports.TraceReport)
FORGOTTEN = _record(reports.Forgotten)
CACHE_INFO = _record(reports.CacheInfo, bytes=Shape(int))
_ARM = _record(report_parts.Arm)
REPORT = _record(
    policy_report.Report,
    period=_WORD,
    periods=_record(report_parts.Period, start=_TIME, end=_TIME),
    groups=_record(report_parts.Group),
    habits=_record(report_parts.Habit),
    errors=_record(report_parts.RecurringError),
    lift=_record(report_parts.Lift, verdict=_WORD, advised=_ARM, held_out=_ARM),
)
POLICY_MAP = _record(maps.PolicyMap, nodes=_record(maps.MapNode, kind=_WORD), edges=_record(maps.MapEdge))
_EPISODE_SUMMARY = _record(transcripts.EpisodeSummary, started_at=_TIME, verdict=_WORD)
FOUND_EPISODES = _record(transcripts.FoundEpisodes, episodes=_EPISODE_SUMMARY)
TRANSCRIPT = _record(
    transcripts.Transcript,
    episode=_EPISODE_SUMMARY,
    lines=_record(transcripts.TranscriptLine, kind=_WORD),
    parting=_record(transcripts.Parting),
)
