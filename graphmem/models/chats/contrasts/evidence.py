"""The evidence that a choice parts runs into good and bad, and the checks that nothing else does."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from graphmem.models.chats.contrasts.groups import MOST_RUNS
from graphmem.values.arrays import Floats, Ints, Mask

# Each side needs so many runs, and their rates of success must be this far apart.
LEAST_ON_A_SIDE, _LEAST_GAP = 3, 0.2
# So much of the gap must remain within sub-groups, or the choice only marks the easier ones.
_WITHIN = 0.6
_FEW = 4
# A shortfall of so many standard errors shows that a sub-group does not bear it out.
_SHORTFALL = 2.2
# The share of the runs that may lie in such sub-groups, for what to do and for what to avoid.
_UNNEEDED, _UNHEEDED = 0.1, 0.6
# The nats from which a sub-group shows that a mistake is none there.
_EXCEPTION = 2.5
# A fall is sought among so many of the latest runs, and counts from so many standard errors on.
_LATEST, _FALL = (4, 8, 16, 32), 2.7
# A mistake may well make a run longer, so its length must tell this many times as much.
_OF_LENGTH = 1.25
# Length explains a choice only if the runs with it are this many times as long, apart from its own turn.
_LONGER = 1.1


class Split(NamedTuple):
    """By run: whether it `reached` a stage, whether it then `took` a choice, and whether it `succeeded`."""

    reached: Mask
    took: Mask
    succeeded: Mask

    def among(self, runs: Mask) -> "Split":
        return Split(self.reached & runs, self.took & runs, self.succeeded)

    @property
    def counts(self) -> tuple[int, int, int, int]:
        """The successes and the runs with the choice, and then the same for all that reached the stage."""
        won, took, reached = self.succeeded, self.took, self.reached
        return int((won & took).sum()), int(took.sum()), int((won & reached).sum()), int(reached.sum())

    @property
    def evidence(self) -> float:
        return float(signed_evidence(*map(np.array, self.counts)))

    def following(self, is_good: bool) -> Mask:
        """The runs that did as a lesson would say, where the choice `is_good`, or else bad."""
        return self.took if is_good else self.reached & ~self.took


def signed_evidence(took_won: Ints, took: Ints, won: Ints, reached: Ints) -> Floats:
    """The log of the likelihood ratio of two rates of success against one. It is negative for a bad choice.

    It is 0 where a side has too few runs, or the gap is small.
    """
    xlogx, others, others_won = _xlogx(), reached - took, won - took_won
    cells = xlogx[took_won] + xlogx[took - took_won] + xlogx[others_won] + xlogx[others - others_won]
    ratio = cells - (xlogx[won] + xlogx[reached - won]) + (xlogx[reached] - xlogx[took] - xlogx[others])
    gap = took_won * others - others_won * took
    counts = (np.abs(gap) >= _LEAST_GAP * took * others) & (np.minimum(took, others) >= LEAST_ON_A_SIDE)
    return np.asarray(ratio * np.sign(gap) * counts)


@cache
def _xlogx() -> Floats:
    counts = np.arange(MOST_RUNS + 1)
    return np.asarray(xlogy(counts, counts))


def holds_within(split: Split, labels: Ints) -> bool:
    """Whether the runs still part within the sub-groups that `labels` gives, as far as those can tell."""
    _, labels = np.unique(labels[split.reached], return_inverse=True)
    took, won = split.took[split.reached], split.succeeded[split.reached]
    sizes = np.bincount(labels)
    if (compared := len(labels) - len(sizes)) < _FEW:
        return True
    whole = (took - took.mean()) @ won
    within = (took - (np.bincount(labels, took) / sizes)[labels]) @ won
    return bool(within / whole >= _WITHIN * compared / (len(labels) - 1))


def holds_in_each(split: Split, labels: Ints) -> bool:
    """Whether a lesson would be right for each sub-group, as far as they can tell. Each label is one."""
    is_good, (_, labels) = split.evidence > 0, np.unique(labels, return_inverse=True)
    # The runs that bear it out: successes with a good choice, or failures with a bad one.
    bear_out = split.took & (split.succeeded == is_good)
    sizes, share = np.bincount(labels), bear_out.mean()
    found, expected = np.bincount(labels, bear_out), sizes * share
    error = np.sqrt(expected * (1 - share) * (1 - sizes / len(labels)))
    lacking = sizes[(found < expected / 4) & (expected - found > _SHORTFALL * error)].sum() / len(labels)
    if is_good:
        return bool(lacking <= _UNNEEDED)
    # A warning does little harm where nobody makes the mistake, and much where the choice is the right one.
    within = (split.among(labels == label).evidence for label in range(len(sizes)))
    return bool(lacking <= _UNHEEDED and max(within) < _EXCEPTION)


def varies_within(marks: Mask, labels: Ints) -> bool:
    """Whether some runs of a sub-group have the mark and others not, as far as the sub-groups can tell."""
    return holds_within(Split(np.ones(len(marks), bool), marks, marks), labels)


def is_more_than_length(split: Split, lengths: Ints) -> bool:
    """Whether a bad choice parts the runs about as well as their lengths. A stuck run tries everything."""
    if lengths[split.took].mean() - 1 < _LONGER * lengths[split.reached & ~split.took].mean():
        return True
    longer = (split.reached & (lengths > length) for length in np.unique(lengths).tolist())
    return all(split._replace(took=each).evidence >= _OF_LENGTH * split.evidence for each in longer)


def holds_lately(split: Split, partitions: Sequence[Ints]) -> bool:
    """Whether the latest runs that did as the split says have not done clearly worse than earlier ones.

    A log may be in the order of its tasks, so the fall must show within the sub-groups of each partition.
    """
    following = split.following(split.evidence > 0)
    followed, others = split.succeeded[following], split.succeeded[split.reached & ~following].mean()
    for latest in (each for each in _LATEST if 2 * each <= len(followed)):
        before, now, share = followed[:-latest].mean(), followed[-latest:].mean(), followed.mean()
        error = np.sqrt(share * (1 - share) * (1 / latest + 1 / (len(followed) - latest)))
        if now < others + (before - others) / 4 and before - now > _FALL * error:
            is_late = following & (following.cumsum() > len(followed) - latest)
            if all(holds_within(Split(following, is_late, split.succeeded), each) for each in partitions):
                return False
    return True
