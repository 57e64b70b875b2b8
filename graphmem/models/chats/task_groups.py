"""Runs of like tasks, told by their requests alone: what a run went on to do must not choose its peers."""

from collections.abc import Callable

import numpy as np

from graphmem.models.chats.tasks import same_requests
from graphmem.models.chats.traits import UNGROUPED
from graphmem.values.arrays import Ints

# Up to so many runs are grouped anew each time, so that every process finds the same groups.
_ALWAYS_ANEW = 5000


def grouped(tasks: Ints, words_of: Callable[[int], frozenset[int]]) -> Ints:
    """Each run's task, with the `UNGROUPED` ones filled in. `words_of` a run are its request's."""
    new = np.flatnonzero(tasks == UNGROUPED)
    if len(tasks) <= max(_ALWAYS_ANEW, 2 * len(new)):
        new, tasks = np.arange(len(tasks)), np.full(len(tasks), UNGROUPED)
    known, leaders = np.unique(tasks, return_index=True)
    leaders, known = leaders[known != UNGROUPED], known[known != UNGROUPED]
    sets, of_new = list(map(words_of, leaders.tolist())), list(map(words_of, new.tolist()))
    places = {each: place for place, each in enumerate(sets)}
    for each in of_new:
        if places.setdefault(each, len(sets)) == len(sets):
            sets.append(each)
    labels = same_requests(sets, np.zeros(len(sets), np.int64), len(leaders))
    names = np.append(known, tasks.max() + 1 + np.arange(len(sets) - len(known)))
    tasks = tasks.copy()
    tasks[new] = names[labels[[places[each] for each in of_new]]]
    return tasks


def refined(tasks: Ints, wordings: Ints) -> Ints:
    """The tasks, each split by exact wording where wordings mostly recur.

    "Job 7" may be harder than "job 8".
    """
    tasks = np.unique(tasks, return_inverse=True)[1]
    pairs, finer = np.unique(tasks << 32 | wordings, return_inverse=True)
    is_split = 2 * np.bincount(pairs >> 32) <= np.bincount(tasks)
    return np.unique(np.where(is_split[tasks], finer, -1 - tasks), return_inverse=True)[1]
