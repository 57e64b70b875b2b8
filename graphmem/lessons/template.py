"""A contrast in words, with no language model: when, what to do, what to avoid, and the evidence.

A small model tends to call the first tool that a text names, so tools come in the order of calling.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from graphmem.chats.actions import Deed
from graphmem.chats.chat import Turn
from graphmem.chats.masks import Mask
from graphmem.chats.quotes import code, listed
from graphmem.lessons.occasions import Occasion, occasion_of
from graphmem.lessons.rated_runs import RatedRuns, ReadRun
from graphmem.models.chats.contrasts.courses import BEFORE_ALL, Choice, Stage, choices_of, code_of, stages_of
from graphmem.models.chats.contrasts.evidence import Split
from graphmem.models.chats.contrasts.search import Contrast
from graphmem.models.chats.tokens import name_words, topic

_READ = 16
# Shares of the good or the bad runs: what most did, what nearly all did, and what few did.
_MOST, _NEARLY_ALL, _FEW = 0.5, 0.8, 0.2
_MOST_STEPS = 2
_LONGEST_ADVICE = 320


class Worded(NamedTuple):
    """A contrast's stage and choice by name, and its lesson's texts."""

    stage: Stage
    choice: Choice
    intent: str
    advice: str
    evidence: str


class _Run(NamedTuple):
    """A run that was read, with the turn of each of its stages and the turns of each of its choices."""

    stages: dict[Stage, int]
    choices: dict[Choice, list[int]]
    turns: Sequence[Turn]
    mask: Mask

    @classmethod
    def of(cls, run: ReadRun, project: str | None) -> "_Run":
        return cls(stages_of(run.chat, project), choices_of(run.chat), run.chat.turns, run.mask)

    def after(self, stage: Stage) -> dict[Choice, int]:
        """The choices that it made after that stage, each with the first turn that did."""
        start = self.stages.get(stage, BEFORE_ALL)
        return {
            each: next(t for t in turns if t > start)
            for each, turns in self.choices.items()
            if turns[-1] > start
        }

    def may_show(self, choice: Choice) -> bool:
        deed, given = Deed((choice.tool,), choice.is_command), {choice.argument: choice.value}
        if self.mask.deed(deed, self.turns[self.choices[choice][0]]) != deed:
            return False
        return not choice.argument or self.mask.arguments(given, choice.tool) == given


def worded(rated: RatedRuns, contrast: Contrast, split: Split, project: str | None) -> Worded | None:
    """`None` if what the contrast is about may not be shown. `project` is that of the runs at its stage."""
    runs, is_good = contrast.runs, contrast.is_good
    sides = split.following(is_good) & split.succeeded, split.following(not is_good) & ~split.succeeded
    # The earliest runs are read, so that the words stay the same as more come.
    picked = [runs[np.flatnonzero(side)[:_READ]].tolist() for side in sides]
    read = rated.read([*picked[0], *picked[1]], rated.common_among(runs))
    good, bad = ([_Run.of(read[run], project) for run in side if run in read] for side in picked)
    takers = good if is_good else bad
    if not (good and bad):
        return None
    stage = next((each for each in takers[0].stages if code_of(each) == contrast.stage), None)
    choice = next((each for each in takers[0].choices if code_of(each) == contrast.choice), None)
    if stage is None or choice is None or not takers[0].may_show(choice):
        return None
    if (condition := _condition(stage, takers[0])) is None:
        return None
    sentences = _Sentences(stage, choice, good, bad)
    occasion = occasion_of(rated, runs, read)
    occasion = occasion if occasion.intent else sentences.by_their_tools()
    orders = (
        sentences.to_do() if is_good else sentences.to_avoid([each.chat.request for each in read.values()])
    )
    advice = f"{occasion.phrase}: {condition}{orders}"
    if len(advice) > _LONGEST_ADVICE:  # The advice matters more than its occasion, which retrieval knows.
        advice = f"For a request of this kind: {condition}{orders}"
    return Worded(stage, choice, occasion.intent, advice, _evidence(split, is_good))


def _condition(stage: Stage, run: _Run) -> str | None:
    """The words that say at which stage the advice holds, or `None` if they may not be shown."""
    if not stage.tool:
        return {"answer": "once the user has answered you, ", "project": "in this project, "}.get(
            stage.kind, ""
        )
    tool = next((each for each in run.choices if each.tool == stage.tool and not each.argument), None)
    if tool is None or not run.may_show(tool) or run.mask.text(stage.detail) != stage.detail:
        return None
    if stage.kind == "word":
        return f"if {code(stage.tool)} shows “{stage.detail}”, "
    return (
        f"if {code(stage.tool)} gives an error, " if stage.kind == "error" else f"after {code(stage.tool)}, "
    )


def _evidence(split: Split, is_good: bool) -> str:
    took_won, took, won, reached = split.counts
    that, other = f"{took_won} of {took}", f"{won - took_won} of {reached - took}"
    if is_good:
        return f"That worked in {that} like runs, and other ways in {other}."
    return f"It worked in {other} like runs without that, and in {that} with it."


def _named(choice: Choice) -> str:
    value = f" with {code(choice.argument)} set to {code(choice.value)}" * bool(choice.argument)
    return code(choice.tool) + value


def _verb(choice: Choice) -> str:
    return "run" if choice.is_command else "call"


class _Sentences:
    """What the `good` runs did and the `bad` ones did not, around one choice after one stage."""

    def __init__(self, stage: Stage, choice: Choice, good: list[_Run], bad: list[_Run]) -> None:
        self._stage, self._choice, self._good, self._bad = stage, choice, good, bad
        self._good_made, self._bad_made = ([run.after(stage) for run in runs] for runs in (good, bad))

    def to_do(self) -> str:
        choice, name = self._choice, _named(self._choice)
        steps = self._shared(self._good, lambda made: (c for c, at in made.items() if at < made[choice]))
        steps = [each for each in steps if each.tool not in (choice.tool, self._stage.tool)][-_MOST_STEPS:]
        do = f"{_verb(choice)} {', then '.join([*map(_named, steps), name])}"
        if choice.tool == self._stage.tool and not choice.argument:
            return f"{do} again. Do not stop at the first try."
        if np.mean([choice in run.choices for run in self._bad]) >= _MOST:
            return f"{do}. Do not {_verb(choice)} {code(choice.tool)} too early."
        if rival := self._telling(self._bad, self._bad_made, self._good_made):
            return f"{do}. Do not {_verb(rival)} {_named(rival)} instead."
        if choice.argument:
            return f"{do}. Do not give it another {code(choice.argument)}, or none."
        later = self._shared(
            self._good, lambda made: (c for c, at in made.items() if at > made[choice]), _MOST
        )
        for each in later:
            if each.tool != choice.tool and np.mean([each in made for made in self._bad_made]) >= _MOST:
                return f"{do} before {_named(each)}. Do not {_verb(each)} {code(each.tool)} without it."
        return f"{do}. Do not stop before that."

    def to_avoid(self, requests: list[str]) -> str:
        """A call that the `requests` ask for by name is right at times, whatever the counts say."""
        choice, verb = self._choice, topic(" ".join(name_words(self._choice.tool)[:1]))
        avoid = f"not {_verb(choice)} {_named(choice)}{' again' * (choice.tool == self._stage.tool)}."
        if (
            verb
            and not (choice.argument or choice.is_command)
            and np.mean([verb <= topic(each) for each in requests]) >= _MOST
        ):
            return f"check that {_named(choice)} is allowed. Do not call it just because it is asked for."
        if better := self._telling(self._good, self._good_made, self._bad_made):
            return f"{_verb(better)} {_named(better)}. Do {avoid}"
        return f"do {avoid}"

    def by_their_tools(self) -> Occasion:
        """The occasion where no word of the requests may be shown: what else the good runs called."""
        tools = [
            each for each in self._shared(self._good, iter, _MOST, Stage()) if each.tool != self._choice.tool
        ]
        names = listed([code(each.tool) for each in tools[:_MOST_STEPS]]) or code(self._choice.tool)
        return Occasion(f"A task that involves {names}", f"For a task that involves {names}")

    def _shared(
        self,
        runs: list[_Run],
        picked: Callable[[dict[Choice, int]], Iterable[Choice]],
        least: float = _NEARLY_ALL,
        stage: Stage | None = None,
    ) -> list[Choice]:
        """The tools that are `picked` from that share of the runs' choices, in their usual order."""
        turns: dict[Choice, list[int]] = {}
        for run in runs:
            made = run.after(stage or self._stage)
            # Another process may have changed a run since its course was read.
            for each in picked(made) if stage or self._choice in made else ():
                if not each.argument and " -" not in each.tool and run.may_show(each):
                    turns.setdefault(each, []).append(made[each])
        usual = [each for each in turns if len(turns[each]) >= least * len(runs)]
        return sorted(usual, key=lambda each: median(turns[each]))

    def _telling(
        self, runs: list[_Run], theirs: list[dict[Choice, int]], others: list[dict[Choice, int]]
    ) -> Choice | None:
        """The choice that most of those runs made, and few of the others."""
        own, other = (Counter(each for made in some for each in made) for some in (theirs, others))

        def telling() -> Iterator[Choice]:
            for each, count in sorted(own.items(), key=lambda item: (-item[1], bool(item[0].argument))):
                is_rival = not each.argument or each.tool == self._choice.tool
                if is_rival and count >= max(_MOST * len(theirs), 2) and other[each] <= _FEW * len(others):
                    yield each

        shown = (each for each in telling() if next(r for r in runs if each in r.choices).may_show(each))
        return next(shown, None)
