"""Whether the advice helps: the two arms of the holdout, compared as they were assigned."""

from dataclasses import asdict

import numpy as np

from graphmem.records.figures import counted, figure
from graphmem.records.report_parts import Arm, Lift, LiftVerdict, Tally
from graphmem.records.selection import Selection
from graphmem.report.keys import key
from graphmem.report.measures.lift import Measure, episodes_needed, is_unevenly_rated, measure, sought
from graphmem.report.measures.means import tally
from graphmem.report.runs import Runs, began_within
from graphmem.store.assignments import assignments_of
from graphmem.values.arrays import Mask


def lift_of(runs: Runs, chosen: Mask, selection: Selection) -> Lift | None:
    """It outlasts the holdout that it was measured under."""
    assigned, holdout = assignments_of(runs.store, runs.head), runs.settings.holdout
    if not assigned and not holdout:
        return None
    run, has_steps = runs.find(assigned)
    held_out, shares, times = np.array(list(assigned.values()), float).reshape(-1, 3).T
    # One that never got to a first turn has no context, but it shows if an arm loses more episodes.
    counts = began_within(times.astype(np.int64), selection) & (not selection.context)
    ratings = np.full(len(run), np.nan)
    counts[has_steps], ratings[has_steps] = chosen[run[has_steps]], runs.rating[run[has_steps]]
    ratings, is_held_out, (low, high) = ratings[counts], held_out[counts] > 0, runs.scale

    found, span = measure((ratings - low) / (high - low), is_held_out, shares[counts]), high - low
    arms, is_rated = (
        [tally(ratings[arm], runs.scale) for arm in (~is_held_out, is_held_out)],
        ~np.isnan(ratings),
    )
    verdict: LiftVerdict = (
        "too_early" if abs(found.value) <= found.radius else "helps" if found.value > 0 else "hurts"
    )
    needed = (
        episodes_needed(found, holdout, is_rated.sum() / max(len(ratings), 1))
        if verdict == "too_early"
        else None
    )
    ends = max(found.value - found.radius, -1) * span, min(found.value + found.radius, 1) * span
    return Lift(
        value=found.value * span,
        low=ends[0],
        high=ends[1],
        verdict=verdict,
        advised=Arm(**asdict(arms[0]), key=key("arm", 0)),
        held_out=Arm(**asdict(arms[1]), key=key("arm", 1)),
        needed=needed,
        summary=_summary(verdict, found, span, ends, *arms) + _outlook(verdict, found, span, needed, holdout),
        warning=_warning(*arms) if is_unevenly_rated(is_rated, is_held_out) else None,
    )


def _summary(
    verdict: LiftVerdict,
    found: Measure,
    span: float,
    ends: tuple[float, float],
    advised: Tally,
    held_out: Tally,
) -> str:
    start = (
        "It is too early to tell whether the advice helps"
        if verdict == "too_early"
        else f"The advice {verdict}"
    )
    if not found.information:
        return f"{start}: {advised.rated:,} advised and {held_out.rated:,} held-out episodes are rated."
    return (
        f"{start}: {counted(advised.rated, 'advised episode')} were rated {figure(abs(found.value) * span)} "
        f"{'lower' if found.value < 0 else 'higher'} on average than {held_out.rated:,} held-out ones "
        f"({figure(ends[0], '+')} to {figure(ends[1], '+')})."
    )


def _outlook(verdict: LiftVerdict, found: Measure, span: float, needed: int | None, holdout: float) -> str:
    if verdict != "too_early":
        return ""
    if not 0 < holdout < 1:
        return " To find out, set the holdout above 0 and below 1."
    if needed is None:
        return " Expect it to take some hundreds of rated episodes."
    aim = (
        "a difference of this size"
        if sought(found) == abs(found.value)
        else f"a difference of {figure(sought(found) * span)}"
    )
    return f" It takes roughly {counted(needed, 'more episode')} to tell {aim} from none."


def _warning(advised: Tally, held_out: Tally) -> str:
    shares = {"advised": advised.rated / advised.episodes, "held-out": held_out.rated / held_out.episodes}
    less, more = sorted(shares, key=shares.__getitem__)
    return (
        f"{less.capitalize()} episodes are rated less often: {shares[less]:.0%} of them, against "
        f"{shares[more]:.0%} of {more} ones. If it is the failures that go unrated, this lift is wrong."
    )
