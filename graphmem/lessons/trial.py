"""A lesson's trial: its lift, from the chats that were shown it and those that were not, and its status.

Chats are compared only within a block, where all had the same chance. So a good month does not pass for a
lift, and neither does the time after a lesson is proven, when it is shown more often.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from graphmem.models.confidence import radius
from graphmem.records.reports import Estimate
from graphmem.store.lesson_facts import Block, Sums, Trial

# Stricter than the usual 5%, since an owner has many lessons on trial.
_ALPHA = 0.02
_BLOCK, _OPEN_BLOCKS, _BLOCKS_APART = 100, 3, 10
# A verdict stands until the lift is within this share of the radius, or it would come and go at the edge.
_HOLD = 0.35
# A lesson that is surely worth less than this share of the ratings' deviation is not worth its words.
_NEGLIGIBLE = 0.1
# A fall counts from so many standard errors on. It is looked for after every chat, and at several points.
_FALL_OF_LIFT, _FALL_OF_SHOWN, _LEAST_INFORMATION = 3.0, 3.7, 4
# From so much information on, a lift of so many standard errors moves a lesson's chance of being shown this
# far from a half. A large lift is settled before the last step, which would slow that down.
_LEANINGS = ((80, 1.0, 0.4), (8, 0.7, 0.25))
# The chance of a proven lesson, and of one whose lift has that many standard errors.
_PROVEN, _WELL_PROVEN, _WELL = 0.9, 0.95, 5


class _Lift(NamedTuple):
    value: float
    variance: float
    information: float
    shown: Sums

    @property
    def radius(self) -> float:
        return radius(self.variance, self.information, _ALPHA)


def lift_of(trial: Trial) -> Estimate | None:
    if (lift := _measured(trial.blocks)) is None:
        return None
    # The first intervals are wider than any lift can be.
    most = max(trial.high - trial.low, abs(lift.value))
    low, high = max(lift.value - lift.radius, -most), min(lift.value + lift.radius, most)
    if trial.status == "proven":  # The intervals of all looks hold at once, so the one that proved it does.
        low = max(low, min(trial.proof, lift.value))
    return Estimate(value=lift.value, low=low, high=high)


def chance_of(trial: Trial) -> float:
    """The chance that the lesson is shown. It leans with the lift, since either arm may be the costly one."""
    if trial.status == "retired":
        return 0.0
    lift = _measured(trial.blocks)
    z = lift.value * math.sqrt(lift.information / lift.variance) if lift else 0
    if trial.status == "proven":
        return _WELL_PROVEN if z > _WELL else _PROVEN
    leanings = (by for least, bar, by in _LEANINGS if lift and lift.information >= least and abs(z) > bar)
    return round(0.5 + math.copysign(next(leanings, 0), z), 2)


def open_block(trial: Trial, chance: float) -> int:
    """The number of the block in which to count the next chat that had that chance."""
    last = next((block for block in reversed(trial.blocks[-_OPEN_BLOCKS:]) if block.chance == chance), None)
    if last and last.shown.size + last.withheld.size < _BLOCK:
        return last.number
    return trial.blocks[-1].number + 1 if trial.blocks else trial.first


def counted(
    trial: Trial, number: int, chance: float, *, is_shown: bool, rating: float, instead_of: float | None
) -> Trial:
    """The trial with a chat's rating in the block of that `number`, perhaps in place of an earlier rating."""
    blocks = list(trial.blocks)
    place = next((at for at, b in enumerate(blocks) if b.chance == chance and b.number >= number), None)
    if number < trial.first or (place is None and instead_of is not None):
        return trial  # It was part of an earlier trial.
    if place is None:
        place = len(blocks)
        blocks.append(Block(max(number, blocks[-1].number + 1 if blocks else 0), chance))
    block = blocks[place]
    sums = block.shown if is_shown else block.withheld
    sums = _joined(sums if instead_of is None else _without(sums, instead_of), Sums(1, rating))
    blocks[place] = block._replace(shown=sums) if is_shown else block._replace(withheld=sums)
    low, high = min(trial.low, rating), max(trial.high, rating)
    return _judged(trial._replace(blocks=_compacted(blocks), low=low, high=high))


def _judged(trial: Trial) -> Trial:
    if (lift := _measured(trial.blocks)) is None:
        return trial._replace(status="trial")
    if trial.status == "proven" and _has_faded(trial.blocks):
        return Trial(first=trial.blocks[-1].number + 1, low=trial.low, high=trial.high)
    margin = lift.radius * (1 if trial.status == "trial" else _HOLD)
    if lift.value > margin and trial.status == "trial":
        return trial._replace(status="proven", proof=lift.value - margin)
    if lift.value > margin:
        return trial._replace(status="proven" if trial.status == "proven" else "trial")
    is_useless = lift.value + margin < _NEGLIGIBLE * math.sqrt(lift.variance)
    return trial._replace(status="retired" if is_useless and trial.status != "proven" else "trial")


def _has_faded(blocks: Sequence[Block]) -> bool:
    """Whether the lift has lately been under half of what it was, after a fall beyond chance.

    Few chats go without a proven lesson, so a fall shows much sooner in the ratings of those that get it.
    """
    for start in range(1, len(blocks)):
        before, lately = _measured(blocks[:start]), _measured(blocks[start:])
        if not (before and lately) or min(before.information, lately.information) < _LEAST_INFORMATION:
            continue
        of_lift = (before.value - lately.value) / math.sqrt(1 / before.information + 1 / lately.information)
        fall = before.shown.mean - lately.shown.mean
        of_shown = fall / math.sqrt(1 / before.shown.size + 1 / lately.shown.size) * (2 * fall > before.value)
        deviation = math.sqrt(max(before.variance, lately.variance))
        has_fallen = max(of_lift / _FALL_OF_LIFT, of_shown / _FALL_OF_SHOWN) > deviation
        if has_fallen and 2 * lately.value < before.value:
            return True
    return False


def _measured(blocks: Iterable[Block]) -> _Lift | None:
    """The blocks' differences of means, each weighted by its information. `None` if none has both arms."""
    parts = [(block, shown * withheld / (shown + withheld)) for block, shown, withheld in _sizes(blocks)]
    if not parts:
        return None
    information = sum(weight for _, weight in parts)
    value = sum(weight * (block.shown.mean - block.withheld.mean) for block, weight in parts) / information
    shown, withheld = _total(b.shown for b, _ in parts), _total(b.withheld for b, _ in parts)
    both = _joined(shown, withheld)
    # A small arm may be the more varied one. Or it may happen to agree with itself, and show too little.
    welch = (
        shown.squares * withheld.size / shown.size + withheld.squares * shown.size / withheld.size
    ) / both.size
    variance = max(welch, both.squares / both.size) * (1 + 1 / both.size)
    if variance <= (1e-6 * both.mean) ** 2:  # All ratings are equal so far, which the next need not be.
        variance = (both.mean or 1) ** 2 / both.size
    return _Lift(value, variance, information, shown)


def _sizes(blocks: Iterable[Block]) -> list[tuple[Block, int, int]]:
    return [
        (each, each.shown.size, each.withheld.size)
        for each in blocks
        if each.shown.size and each.withheld.size
    ]


def _compacted(blocks: list[Block]) -> tuple[Block, ...]:
    """The latest blocks, after one block for each chance that has all the earlier ones."""
    earlier: dict[float, Block] = {}
    for block in blocks[:-_BLOCKS_APART]:
        _, _, shown, withheld = earlier.pop(block.chance, Block(0, 0))
        earlier[block.chance] = block._replace(
            shown=_joined(shown, block.shown), withheld=_joined(withheld, block.withheld)
        )
    return (*earlier.values(), *blocks[-_BLOCKS_APART:])


def _total(parts: Iterable[Sums]) -> Sums:
    total = Sums()
    for part in parts:
        total = _joined(total, part)
    return total


def _joined(one: Sums, other: Sums) -> Sums:
    if not (one.size and other.size):
        return one if one.size else other
    size, gap = one.size + other.size, other.mean - one.mean
    between = gap**2 * one.size * other.size / size
    return Sums(size, one.mean + gap * other.size / size, one.squares + other.squares + between)


def _without(sums: Sums, rating: float) -> Sums:
    if sums.size <= 1:
        return Sums()
    mean = sums.mean - (rating - sums.mean) / (sums.size - 1)
    return Sums(sums.size - 1, mean, max(sums.squares - (rating - mean) * (rating - sums.mean), 0))
