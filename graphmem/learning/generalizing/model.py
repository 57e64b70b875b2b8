"""A stored analysis at work in this process.

What states may borrow, and the actions' priors, rest on those of the analysed steps that still count. So a
new step costs only a local update, and changing or deleting an analysed one has them worked out again.
"""

import threading
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from graphmem.engine.runtime.core import Core
from graphmem.engine.runtime.snapshot import Snapshot
from graphmem.engine.runtime.table import Table
from graphmem.learning import archive
from graphmem.learning.archive import Stored
from graphmem.learning.generalizing.action_names import ActionNames
from graphmem.learning.generalizing.fitting import is_large_enough
from graphmem.learning.generalizing.generalizer import Generalizer, Priors, priors
from graphmem.learning.generalizing.lens import ANY_CLOSENESS, Scope
from graphmem.learning.generalizing.stitching import Borrowed, borrowable, on_tried_actions, stitch
from graphmem.learning.generalizing.verdicts import Verdicts
from graphmem.learning.ranking import Ranker
from graphmem.learning.steps import Steps
from graphmem.timing import timed
from graphmem.values.backup import Values
from graphmem.values.graph import FIRST_STATE

_EMBEDDED_UP_TO = 8


class Generalization(NamedTuple):
    """Rule 7 at one revision."""

    stitched: Values
    verdicts: Verdicts
    priors: Priors
    names: ActionNames
    scope: Scope | None

    def generalizer(self, plain: Ranker) -> Generalizer:
        return Generalizer(plain, self.stitched, self.verdicts, self.priors, self.names.guess)


def generalization(core: Core, snapshot: Snapshot, horizon: int | None) -> Generalization | None:
    """`None` where rules 1 to 6 stand alone. Under a horizon, nothing is stitched."""
    head = snapshot.head
    if not (head and head.analyzed and snapshot.settings.generalize):
        return None

    def current() -> Generalization | None:
        loaded = _loaded.get(snapshot.table)
        if loaded is None or loaded.analyzed < head.analyzed:
            loaded = _loaded[snapshot.table] = _Loaded(core, snapshot.policy, head.analyzed)
        return loaded.at(core, snapshot, head.revision)

    found = snapshot.derived("generalization", current)
    if found is None or horizon is None:
        return found

    def under_horizon() -> Generalization:
        values = snapshot.backed_up(horizon=horizon)
        limited = priors(values, snapshot.table.actions.items)
        names = ActionNames(core, snapshot.policy, limited, snapshot.settings.min_similarity)
        return found._replace(stitched=values, priors=limited, names=names)

    return snapshot.derived(("generalization", horizon), under_horizon)


@dataclass
class _Basis:
    """What follows from the analysed steps, and the newest revision that was stitched on it."""

    steps: Steps
    borrowed: Borrowed | None
    generalization: Generalization | None
    revision: int = 0
    last: tuple[Values, Values] | None = None


class _Loaded:
    def __init__(self, core: Core, policy: str, analyzed: int) -> None:
        self.analyzed = analyzed
        self._stored = archive.decode(core.store.analysis(policy))
        self._basis: _Basis | None = None
        self._lock = threading.Lock()

    def at(self, core: Core, snapshot: Snapshot, revision: int) -> Generalization | None:
        if not self._stored or not (verdicts := self._stored.header.verdicts):
            return None
        with core.view(snapshot.policy):
            steps = Steps.of(snapshot.table, snapshot.settings, before=self._stored.header.written)
        with self._lock, timed("backup"):
            if self._basis is None or not self._basis.steps.has_values_of(steps):
                self._basis = _basis(core, snapshot, steps, verdicts, self._stored)
            basis, plain = self._basis, snapshot.values
            if basis.generalization is None:
                return None
            if scope := basis.generalization.scope:
                basis.generalization = basis.generalization._replace(scope=_widened(core, snapshot, scope))
            if basis.borrowed is None:
                return basis.generalization._replace(stitched=plain)
            is_newest = revision >= basis.revision
            stitched = stitch(plain, basis.borrowed, basis.last if is_newest else None)
            if is_newest:
                basis.revision, basis.last = revision, (plain, stitched)
            return basis.generalization._replace(stitched=on_tried_actions(stitched, plain))


def _basis(core: Core, snapshot: Snapshot, steps: Steps, verdicts: Verdicts, stored: Stored) -> _Basis:
    values, least, borrowed = steps.values(), snapshot.settings.min_similarity, None
    if not is_large_enough(values):
        return _Basis(steps, None, None)
    if len(stored.lists.nearby.states) and (verdicts.trusted or not verdicts.habitual):
        nearby = stored.lists.nearby.renumbered(stored.lists.numbers(snapshot.table, steps.states))
        borrowed = borrowable(values, nearby, ANY_CLOSENESS if stored.lens else least, pooled=verdicts.pooled)
        values = on_tried_actions(stitch(values, borrowed), values)
    found, nobody = priors(values, snapshot.table.actions.items), np.empty(0, np.int64)
    names = ActionNames(core, snapshot.policy, found, least)
    lens = stored.lens
    scope = lens and Scope.of(lens, nobody, nobody, np.empty((0, len(lens.mean)), np.float32))
    return _Basis(steps, borrowed, Generalization(values, verdicts, found, names, scope))


def _widened(core: Core, snapshot: Snapshot, scope: Scope) -> Scope:
    """With every state that was acted in. The store gives vectors only all at once, so a few are embedded."""
    table, acted_in = (
        snapshot.table,
        FIRST_STATE + np.flatnonzero(~np.isnan(snapshot.values.ahead[FIRST_STATE:])),
    )
    texts = {s: text for s in acted_in[~np.isin(acted_in, scope.states)].tolist() if (text := table.text(s))}
    if len(texts) > _EMBEDDED_UP_TO:
        stored = dict(zip(*core.store.vectors(snapshot.policy, "state"), strict=True))
        found = {state: stored[id] for state in texts if (id := table.state_id(state)) in stored}
    else:
        found = dict(zip(texts, core.embedding.embed_for_store(list(texts.values())), strict=True))
    if not found:
        return scope
    states, ids = np.array(list(found)), np.array([table.state_id(state) for state in found])
    return scope.joined(Scope.of(scope.lens, states, ids, np.array(list(found.values()))))


# It goes with its table, when the cache of views lets that go.
_loaded = WeakKeyDictionary[Table, _Loaded]()
