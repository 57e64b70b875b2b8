"""The search for contrasts. Each is "after this stage, that choice", tested in one group of like runs.

Thousands are tested, so the bar is set by running the same search on shuffled ratings.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphmem.models.chats.contrasts import evidence
from graphmem.models.chats.contrasts.courses import Course, Marks
from graphmem.models.chats.contrasts.evidence import LEAST_ON_A_SIDE, Split
from graphmem.models.chats.contrasts.groups import Group
from graphmem.values.arrays import Floats, Ints, Mask

_SHUFFLES = 300
# The chance that ratings which mean nothing give any contrast, and the share of later ones that may be luck.
_FALSE_ALARMS, _FALSE_SHARE = 0.01, 0.05
# A log is searched again and again as it grows, so from this size on the bar rises with it.
_SMALL_LOG = 100
_MOST_STAGES, _MOST_CHOICES, _MOST_OF_A_GROUP = 60, 40, 24
_STAGES_OF_A_CHOICE = 3
# What to do tells an agent more than what to avoid.
_COST_OF_AVOIDING = 0.25
# A mistake is worth a lesson if this share of a group's runs make it.
_COMMON = 0.05
# The nats by which a choice must do better, or worse, where its stage's word is in a result than elsewhere.
_WORD_EVIDENCE = 2.5
_NEVER = 2**30


class Contrast(NamedTuple):
    """Among those `runs`, the choice after the stage went with success if it `is_good`, and else failure."""

    runs: Ints
    stage: int
    choice: int
    is_good: bool


@dataclass(frozen=True)
class Log:
    """Rated runs, the oldest first. Each of `labels` divides them by what may make some harder."""

    courses: Sequence[Course]
    succeeded: Mask
    labels: Sequence[Ints] = ()

    def split(self, contrast: Contrast) -> Split:
        courses = [self.courses[run] for run in contrast.runs.tolist()]
        (first,) = _turns([each.stages for each in courses], np.array([contrast.stage]), _NEVER)
        (last,) = _turns([each.choices for each in courses], np.array([contrast.choice]), -_NEVER)
        return Split(first < _NEVER, first < last, self.succeeded[contrast.runs])


class _Candidate(NamedTuple):
    strength: float
    cost: float
    contrast: Contrast
    split: Split
    group: Group


def search(
    log: Log,
    groups: Sequence[Group],
    known: Sequence[Contrast],
    accept: Callable[[Contrast], bool],
    on_group: Callable[[float], None],
) -> None:
    """Offer each contrast that the `known` ones do not explain to `accept`, the strongest first.

    One that `accept` refuses explains nothing. `on_group` gets the share of the groups that is done.
    """
    if not groups or log.succeeded.all() or not log.succeeded.any():
        return
    shuffled = np.random.default_rng(0).permuted(np.tile(log.succeeded, (_SHUFFLES, 1)), axis=1)
    ratings, candidates, by_luck = np.vstack([log.succeeded, shuffled]).T, list[_Candidate](), []
    for done, group in enumerate(groups):
        on_group(done / len(groups))
        found, strongest = _test(log, group, ratings[group.runs])
        candidates += found
        by_luck.append(strongest)
    bars = _Bars(np.array(by_luck), len(log.courses))
    explained, accepted = np.zeros(len(log.courses), bool), len(known)
    for contrast in known:
        explained[contrast.runs[log.split(contrast).following(not contrast.is_good)]] = True
    for strength, cost, contrast, split, group in sorted(candidates, key=lambda each: -each.strength):
        if strength <= (bar := bars.after(accepted)):
            break
        rest = split.among(~explained[contrast.runs]).evidence * (1 if contrast.is_good else -1)
        if rest - cost > bar and _is_no_mere_sign(log, group, contrast, split) and accept(contrast):
            explained[contrast.runs[split.following(not contrast.is_good)]] = True
            accepted += 1


class _Bars:
    """The strength that a contrast must exceed, from each group's strongest under each shuffle."""

    def __init__(self, by_luck: Floats, runs: int) -> None:
        self._descending = np.sort(by_luck, axis=None)[::-1]
        self._first = float(np.quantile(by_luck.max(axis=0), 1 - _FALSE_ALARMS, method="higher"))
        self._for_looks = 1e-6 + np.log(max(runs / _SMALL_LOG, 1)) / 4

    def after(self, accepted: int) -> float:
        """Once some are accepted, a few lucky ones among them do little harm, and the bar sinks."""
        # No more than that many groups may pass by luck, however many are accepted.
        lucky = min(int(_FALSE_SHARE * accepted * _SHUFFLES), len(self._descending) // 100)
        return float(min(self._first, self._descending[lucky]) + self._for_looks)


def _test(log: Log, group: Group, ratings: Mask) -> tuple[list[_Candidate], Floats]:
    """The group's strongest candidates under the true ratings, and its greatest strength under each other."""
    courses = [log.courses[run] for run in group.runs.tolist()]
    stages, stage_costs, first = _commonest([each.stages for each in courses], _MOST_STAGES, _NEVER)
    choices, choice_costs, last = _commonest([each.choices for each in courses], _MOST_CHOICES, -_NEVER)
    reached, took = first < _NEVER, first[:, None] < last
    takers, sizes = took.sum(axis=2), reached.sum(axis=1)
    stage, choice = np.nonzero(np.minimum(takers, sizes[:, None] - takers) >= LEAST_ON_A_SIDE)
    if not len(stage):
        return [], np.zeros(_SHUFFLES)
    costs = stage_costs[stage] + choice_costs[choice]
    kept = _distinct(np.hstack([reached[stage], took[stage, choice]]), costs)
    stage, choice, costs, weights = stage[kept], choice[kept], costs[kept], ratings.astype(np.float32)
    signed = evidence.signed_evidence(
        (took[stage, choice] @ weights).astype(np.int64),
        takers[stage, choice, None],
        (reached @ weights).astype(np.int64)[stage],
        sizes[stage, None],
    )
    all_costs = costs[:, None] + _COST_OF_AVOIDING * (signed < 0)
    strengths = (np.abs(signed) - all_costs).round(6)

    def candidates() -> Iterator[_Candidate]:
        order = np.argsort(-strengths[:, 0], kind="stable")
        for at in _first_few(order[strengths[order, 0] > 0], choice)[:_MOST_OF_A_GROUP]:
            named = int(stages[stage[at]]), int(choices[choice[at]])
            contrast = Contrast(group.runs, *named, is_good=bool(signed[at, 0] > 0))
            split = Split(reached[stage[at]], took[stage[at], choice[at]].copy(), log.succeeded[group.runs])
            yield _Candidate(float(strengths[at, 0]), float(all_costs[at, 0]), contrast, split, group)

    return list(candidates()), strengths[:, 1:].max(axis=0).clip(0)


def _first_few(order: Ints, choices: Ints) -> list[int]:
    """The first few places in `order` for each choice, so that one choice does not crowd out the others."""
    seen, kept = Counter[int](), []
    for at, choice in zip(order.tolist(), choices[order].tolist(), strict=True):
        seen[choice] += 1
        kept += [at] * (seen[choice] <= _STAGES_OF_A_CHOICE)
    return kept


def _commonest(marks: list[Marks], most: int, absent: int) -> tuple[Ints, Floats, Ints]:
    """The stages or choices that can part the most runs, with their costs, and their turns in each run."""
    codes, firsts, counts = np.unique(
        np.concatenate([each.codes for each in marks]), return_index=True, return_counts=True
    )
    costs = np.concatenate([each.costs for each in marks])[firsts].astype(float)
    kept = np.flatnonzero(counts >= LEAST_ON_A_SIDE)
    kept = kept[np.lexsort((costs[kept], -counts[kept]))][: 20 * most]
    turns = _turns(marks, codes[kept].astype(np.int64), absent)
    # Most words of a result are in every result of its tool, and so say no more than the tool.
    is_new = np.sort(_distinct(turns != absent, costs[kept], turns.sum(axis=1)))[:most]
    return codes[kept[is_new]].astype(np.int64), costs[kept[is_new]], turns[is_new]


def _distinct(rows: Mask, costs: Floats, sums: Ints | None = None) -> Ints:
    """The place of the cheapest of each set of equal rows. With `sums`, those must be equal too."""
    places, packed = dict[tuple[bytes, int], int](), np.packbits(rows, axis=1)
    for at in np.argsort(costs, kind="stable").tolist():
        places.setdefault((packed[at].tobytes(), 0 if sums is None else int(sums[at])), at)
    return np.array(list(places.values()), np.int64)


def _turns(marks: list[Marks], codes: Ints, absent: int) -> Ints:
    """By code and run, the turn of that stage or choice."""
    found, order = np.full((len(codes), len(marks)), absent), np.argsort(codes)
    if len(codes):
        given = np.concatenate([each.codes for each in marks])
        runs = np.repeat(np.arange(len(marks)), [len(each.codes) for each in marks])
        places = order[codes[order].searchsorted(given).clip(max=len(codes) - 1)]
        is_wanted = codes[places] == given
        found[places[is_wanted], runs[is_wanted]] = np.concatenate([each.turns for each in marks])[is_wanted]
    return found


def _is_no_mere_sign(log: Log, group: Group, contrast: Contrast, split: Split) -> bool:
    """Whether the choice does more than mark easier runs, longer runs, a part of the group or a past time."""
    partitions = [*group.partitions, *(labels[group.runs] for labels in log.labels)]
    lengths = np.array([log.courses[run].length for run in group.runs.tolist()])
    is_common_mistake = split.took.mean() >= _COMMON and evidence.is_more_than_length(split, lengths)
    return (
        (contrast.is_good or is_common_mistake)
        and all(evidence.holds_within(split, labels) for labels in partitions)
        and all(evidence.holds_in_each(split, labels) for labels in group.partitions)
        and evidence.holds_lately(split, group.partitions)
        and _word_matters(log, group, contrast, split)
    )


def _word_matters(log: Log, group: Group, contrast: Contrast, split: Split) -> bool:
    """Whether the word of its stage, if any, tells more than the request did, and changes the choice."""
    stages, _, results, _ = log.courses[int(group.runs[split.reached.argmax()])]
    if not (result := int(results[stages.codes == contrast.stage][0])):
        return True
    looked = log.split(contrast._replace(stage=result))
    with_word = Split(looked.took, looked.took & split.reached, split.succeeded)
    return with_word.evidence * (1 if contrast.is_good else -1) >= _WORD_EVIDENCE and all(
        evidence.varies_within(split.reached[looked.reached], labels[looked.reached])
        for labels in group.partitions
    )
