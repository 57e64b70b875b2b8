"""What the actions' names say of the situations: "replace the battery" reads like a flat battery."""

from typing import NamedTuple

import numpy as np

from graphmem.embedders.protocol import Vectors, unit
from graphmem.models.model import Chart, LogView
from graphmem.models.situations.atlas import NOWHERE, Survey
from graphmem.values import arrays
from graphmem.values.arrays import Ints
from graphmem.values.chains import best_of
from graphmem.values.wary import wary

# A name that fits a situation this much better than it fits the others is taken for its cure.
_FITS = 0.2


class Cures(NamedTuple):
    """By situation: the whitened name of its best action, and the one whose best action it may borrow."""

    names: Vectors
    lenders: Ints


def cures(log: LogView, survey: Survey, chart: Chart, nodes: Ints) -> Cures:
    """`nodes` has the state that stands for each situation in the chart."""
    values, found = wary(chart.values), Cures(np.zeros_like(survey.centres), np.full(len(nodes), NOWHERE))
    best = best_of(values, values.graph.whole)
    place, is_acted_in = arrays.find(best.states, nodes)
    actions, own = np.unique(best.action[place[is_acted_in]], return_inverse=True)
    if len(actions) < 2:
        return found
    vectors = log.action_vectors([log.names.action_names[action] for action in actions.tolist()])
    names, situations = unit((vectors - vectors.mean(axis=0)) @ survey.matrix), np.flatnonzero(is_acted_in)
    found.names[situations] = names[own]

    fits = survey.centres[situations] @ names.T
    fits -= fits.mean(axis=0)
    # Of the situations where an action is the best, the one that tried it most lends it.
    order = np.lexsort((-best.count[place[is_acted_in]], own))
    lenders = situations[order[arrays.runs_of(own[order])[:-1]]]
    found.lenders[situations] = np.where(fits.max(axis=1) > _FITS, lenders[fits.argmax(axis=1)], NOWHERE)
    return found
