"""The learner that finds a log's situations."""

import numpy as np

from graphmem.embedders.protocol import Vectors, unit
from graphmem.models.model import LogView
from graphmem.models.nearby import Geometry
from graphmem.models.negation import denies
from graphmem.models.situations.atlas import ALIKE, Atlas, Survey
from graphmem.models.situations.clusters import Whitening, grouped, sums
from graphmem.models.situations.cures import cures
from graphmem.models.situations.pool import pooled
from graphmem.models.situations.unions import merged
from graphmem.models.situations.values import chart_of, shares_of_visits
from graphmem.values.arrays import Floats, Ints


def fit(log: LogView, geometry: Geometry) -> Survey | None:
    """The survey of a log's situations, or `None` if no state has a text."""
    graph, steps = log.values().graph.whole, log.steps()
    states = geometry.states[np.isin(geometry.states, np.concatenate([graph.states, graph.next]))]
    if not len(states):
        return None
    vectors = geometry.vectors[states]
    denying = np.array([denies(log.names.text(state) or "") for state in states.tolist()])
    groups, totals = grouped(vectors, denying)
    group_of = np.full(steps.states, -1)
    group_of[states] = groups
    labels = merged(graph, group_of, totals)[groups]

    whitening = Whitening.of(vectors, labels)
    vectors = whitening(vectors)
    fits, sizes = _likeness_to_the_rest(vectors, labels), np.bincount(labels)
    # A lone wording has no rest, and takes in only what is much like itself.
    bars = ALIKE * np.where(sizes > 1, np.bincount(labels, fits) / sizes, 1)
    # Strays are left to the atlas. Else a rare disaster would hide in a good situation.
    kept = np.flatnonzero((fits >= bars[labels]) | (sizes[labels] == 1) | (bars[labels] <= 0))
    kept = kept[np.argsort(-fits[kept].round(5), kind="stable")]
    labels = labels[kept]
    centres = unit(sums(vectors[kept], labels))
    survey = Survey(*whitening, centres, bars, np.ones(len(bars)), log.names.ids_of(states[kept]), labels)

    chart = chart_of(pooled(log, Atlas(survey)), steps.settings.discount, None)
    nodes = chart.nodes(states[kept][_firsts(labels)])
    names, lenders = cures(log, survey, chart, nodes)
    return survey._replace(shares=shares_of_visits(chart, steps)[nodes], cure_names=names, lenders=lenders)


def _likeness_to_the_rest(points: Vectors, labels: Ints) -> Floats:
    """Each point's cosine with the sum of its group's others."""
    totals = sums(points, labels)
    along = np.einsum("ij,ij->i", points, totals[labels]).astype(float)
    lengths = np.sqrt(np.maximum((totals.astype(float) ** 2).sum(axis=1)[labels] - 2 * along + 1, 1e-6))
    return np.asarray(np.clip((along - 1) / lengths, -1, 1))


def _firsts(labels: Ints) -> Ints:
    return np.unique(labels, return_index=True)[1]
