"""The costly habits of chats."""

from collections.abc import Iterator

import numpy as np

from graphmem.chats.actions import STATUSES, move_in_words
from graphmem.chats.masks import GAP
from graphmem.models.chats.traits import FLAGGED
from graphmem.records.figures import counted
from graphmem.records.report_parts import Habit
from graphmem.report.excerpts import (
    common_at,
    commonest,
    deeds_at,
    excerpts,
    ids_at,
    names_of_uses,
    to_read,
)
from graphmem.report.keys import key
from graphmem.report.measures.habits import LEAST_RUNS, centred, comparable, costly
from graphmem.report.runs import Runs
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask

# A tool says more than a flag or a move that tells nearly the same story.
_OF_TOOLS, _OF_FLAGS, _OF_MOVES = 1, 0.97, 0.94


def moves_of(runs: Runs) -> Ints:
    """For each place, one number that encodes its move: the deed before, how that went, and its own deed."""
    went = np.where(runs.previous != 0, np.roll(runs.status, 1), 0)
    return np.asarray((runs.previous << 31 ^ runs.deed << 2 ^ went) * _is_move(runs))


def _is_move(runs: Runs) -> Mask:
    """For each place, whether its turn and the one before were carried out. A stopped turn used nothing."""
    has_run = np.bincount(runs.use_place, minlength=len(runs.run)) > 0
    return np.asarray(has_run & (np.roll(has_run, 1) | (runs.previous == 0)))


def chat_habits(runs: Runs, chosen: Mask, most: int) -> tuple[list[Habit], str]:
    """Up to `most` costly habits of the `chosen` chats, and a summary of what was tested."""
    tested = chosen & runs.is_chat & runs.is_rated
    shares, tasks = runs.shares[tested], runs.tasks[tested]
    mixed = comparable(shares, tasks)
    if len(mixed) < LEAST_RUNS:
        return [], (
            "Habits cannot be tested yet: too few requests recur with different ratings. If a `context` item "
            "names the tasks, analyze with `--group-by`."
        )
    turns, moves = np.flatnonzero(_is_move(runs)), moves_of(runs)
    # A move's number is negative here, so that none is taken for a tool's.
    places, codes = np.append(runs.use_place, turns), np.append(runs.used, -1 - moves[turns])
    names, firsts, tokens = np.unique(codes, return_index=True, return_inverse=True)
    plainness = np.append(np.where(runs.how == FLAGGED, _OF_FLAGS, _OF_TOOLS), np.full(len(turns), _OF_MOVES))
    is_tested, apart = tested[runs.run[places]], np.zeros(runs.size)
    numbers = (np.cumsum(tested) - 1)[runs.run[places[is_tested]]]
    apart[tested] = centred(shares, tasks)
    found = [
        (int(names[token]), runs.firsts(places[(tokens == token) & chosen[runs.run[places]]]), cost)
        for token, cost in costly(numbers, tokens[is_tested], plainness[firsts], shares, tasks)
    ]
    found.sort(key=lambda each: -each[2] * len(each[1]))
    habits = [habit for each in found[:most] for habit in _habit(runs, *each, chosen, apart)]
    like = "of similar tasks" if runs.group_by is None else "of one task"
    basis = f"{counted(len(mixed), 'run')} in {counted(len(arrays.distinct(tasks[mixed])), 'task')}"
    if not habits:
        return [], f"No habit goes with failure more often than by chance, among runs {like} ({basis})."
    return habits, f"These go with lower ratings among runs {like} ({basis})."


def _habit(runs: Runs, code: int, places: Ints, cost: float, chosen: Mask, apart: Floats) -> Iterator[Habit]:
    """Yield the habit that `code` stands for, or nothing if its turns were deleted meanwhile.

    `places` has its first occurrence in each run.
    """
    place = int(places[0])
    if code >= 0:
        deed = names_of_uses(runs, [code]).get(code)
        words = deed and deed.doing
    else:
        is_first = not runs.previous[place]
        deeds = deeds_at(runs, [place] if is_first else [place - 1, place])
        last, deed = None if is_first else deeds.get(place - 1), deeds.get(place)
        words = deed and move_in_words(last, STATUSES[runs.status[place - 1]], deed)
    if deed and words:
        read = to_read(runs, places, np.lexsort((-places, apart[runs.run[places]].round(9))))
        yield Habit(
            description=words[0].upper() + words[1:],
            action=deed.action if deed.names or not deed.is_command else GAP,
            episodes=len(places),
            cost=cost * (runs.usual_scale.high - runs.usual_scale.low),
            instead=_instead(runs, places, chosen & runs.succeeded & ~runs.having(places)),
            examples=ids_at(runs, read),
            excerpts=excerpts(runs, read, common_at(runs, places)),
            key=key("use", code) if code >= 0 else key("move", -1 - code),
        )


def _instead(runs: Runs, places: Ints, better: Mask) -> str | None:
    """Say what the `better` runs did instead of the habit at `places`, after the same deed in the same task.

    Each such spot weighs as much as the number of times that the habit occurred there.
    """
    spots = runs.tasks[runs.run] << 32 | runs.previous
    others = np.flatnonzero(better[runs.run] & _is_move(runs) & np.isin(spots, spots[places]))
    others = others[runs.deed[others] != runs.deed[commonest(places, runs.deed)[0]]]
    if not len(others):
        return None
    habitual, counts = np.unique(spots[places], return_counts=True)
    spot = habitual.searchsorted(spots[others])
    _, firsts, deeds = np.unique(runs.deed[others], return_index=True, return_inverse=True)
    weights = np.bincount(deeds, counts[spot] / np.bincount(spot)[spot])
    place = int(others[firsts[weights.argmax()]])
    if not (deed := deeds_at(runs, [place]).get(place)):
        return None
    if 2 * weights.max() < weights.sum():
        return f"What successful runs did instead varies by task. Most often they {deed}."
    return f"Successful runs instead {deed}."
