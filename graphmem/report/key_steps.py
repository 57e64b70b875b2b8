"""The steps that a key stands for."""

import numpy as np

from graphmem.records.identity import action_id
from graphmem.replica.stored_log import StoredLog
from graphmem.report.errors import error_kinds
from graphmem.report.habits import moves_of
from graphmem.report.keys import Key
from graphmem.report.maps import ways_of
from graphmem.report.regrets import missteps
from graphmem.report.runs import Runs
from graphmem.store.assignments import assignments_of
from graphmem.values.arrays import Ints


def places_having(runs: Runs, log: StoredLog, key: Key) -> Ints:
    """The places of the steps that `key` selects, in ascending order."""
    number = key.numbers[0]
    match key.kind:
        case "use":
            places = runs.use_place[runs.used == number]
        case "move":
            places = np.flatnonzero((moves_of(runs) == number) & runs.is_turn)
        case "error":
            places = np.flatnonzero((error_kinds(runs) == number) & (runs.error != 0))
        case "regret":
            taken, names = missteps(runs, log), list(runs.table.action_names)
            actions = [at for at, name in enumerate(names) if action_id(runs.policy, name) == number]
            places = taken.places[taken.is_sure & np.isin(taken.action, actions)]
        case "arm":
            arms = assignments_of(runs.store, runs.head)
            found, has_steps = runs.find(id for id in arms if arms[id].held_out == bool(number))
            places = runs.starts[found[has_steps]]
        case "node":
            ways = ways_of(runs, log)
            leaving, arriving = ways.place[ways.source == number], ways.place[ways.target == number]
            # A state is reached a step before it is acted in, and it is the acting that is looked for.
            places = np.append(
                leaving, arriving[runs.is_turn[arriving] | ~runs.having(leaving)[runs.run[arriving]]]
            )
        case _:
            ways = ways_of(runs, log)
            places = ways.place[
                np.all([of == each for of, each in zip(ways[1:], key.numbers, strict=False)], axis=0)
            ]
    return np.sort(places)
