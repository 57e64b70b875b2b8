"""An owner who looks at the lift every day, simulated. It calls the estimator alone, with no store."""

import numpy as np

from graphmem.report.measures.lift import measure

_DAYS, _EACH_DAY = 90, 40
# The holdout, the held-out episodes' rate of success, and the lift.
_CASES = [(0.5, 0.5, 0), (0.1, 0.5, 0), (0.1, 0.9, 0), (0.5, 0.5, 0.1), (0.1, 0.5, 0.1)]


def print_lift(trials: int) -> bool:
    """Gives whether the interval ever left the true lift at most one time in twenty."""
    print(f"| Holdout | Success | Lift | Ever wrong, of {trials:,} | A plain interval | Day of verdict |")
    print("|---|---|---|---|---|---|")
    misses = []
    for holdout, success, lift in _CASES:
        ours, plain, days = np.array([looks(seed, holdout, success, lift) for seed in range(trials)]).T
        day = np.median(days)
        verdict = "" if not lift else f"{day:.0f}" if day <= _DAYS else f"after {_DAYS}"
        print(
            f"| {holdout} | {success} | {lift} | {ours.mean():.1%} | {plain.mean():.0%} | {verdict} |",
            flush=True,
        )
        misses.append(ours.mean())
    return np.mean(misses) <= 0.05


def looks(seed: int, holdout: float, success: float, lift: float) -> tuple[bool, bool, int]:
    """Whether our interval ever left the lift, whether a plain one did, and the first day with a verdict."""
    draw = np.random.default_rng(seed)
    held_out = draw.random(_DAYS * _EACH_DAY) < holdout
    ratings = (draw.random(len(held_out)) < success + lift * ~held_out).astype(float)
    ours, plain, day = False, False, _DAYS + 1
    for seen in range(_EACH_DAY, len(ratings) + 1, _EACH_DAY):
        found = measure(ratings[:seen], held_out[:seen], np.full(seen, holdout))
        if found.information:
            ours |= abs(found.value - lift) > found.radius
            plain |= abs(found.value - lift) > 1.96 * (ratings[:seen].var() / found.information) ** 0.5
            day = min(day, seen // _EACH_DAY) if found.value > found.radius else day
    return ours, plain, day
