"""Makes a lesson's entry from its runs: for the first time, or again once those have changed."""

from collections.abc import Sequence

import numpy as np

from graphmem.lessons.occasions import aim_of
from graphmem.lessons.rated_runs import RatedRuns
from graphmem.lessons.shelf import Entry
from graphmem.lessons.template import worded
from graphmem.models.chats.contrasts.courses import Choice, Stage, code_of
from graphmem.models.chats.contrasts.search import Contrast
from graphmem.store.lesson_facts import Provenance

SAME_VECTOR = 0.9999
# A lesson that was written stays while its evidence has so many nats, which is p < 0.02 for a single test.
_STILL_HOLDS = 3.0


def contrast_of(provenance: Provenance, runs: Sequence[int]) -> Contrast:
    codes = code_of(Stage(*provenance.stage)), code_of(Choice(*provenance.choice))
    return Contrast(np.sort(np.array(runs, np.int64)), *codes, provenance.is_good)


def entry_of(rated: RatedRuns, contrast: Contrast, earlier: Entry | None = None) -> Entry | None:
    """The contrast's lesson, or `None` if it may not be shown. Only an `earlier` one gives it an id."""
    split = rated.log(contrast.runs).split(contrast)
    sources = contrast.runs[split.reached]
    context = rated.context_of(sources)
    if not (words := worded(rated, contrast, split, rated.project_in(context))):
        return None
    vector, reach = aim_of(rated, contrast.runs)
    # A writer saw only the template, so its words hold nothing more while that is the same.
    is_same = earlier is not None and earlier.provenance.template == words.advice
    provenance = Provenance(
        policy=rated.policy,
        sources=rated.sources(contrast.runs.tolist()),
        reach=reach,
        is_good=contrast.is_good,
        examples=rated.settings.examples,
        user_key=rated.settings.user_key,
        stage=tuple(words.stage),
        choice=tuple(words.choice),
        template=words.advice,
        evidence=words.evidence,
        wording=earlier.provenance.wording if earlier and is_same else None,
    )
    return Entry(earlier.id if earlier else "", words.intent, context, provenance, vector)


def rewritten(rated: RatedRuns, entry: Entry, runs: Sequence[int]) -> Entry | None:
    """The lesson as those runs give it, or `None` if they do not bear it out."""
    provenance = entry.provenance
    if not runs:
        return None
    if not provenance.choice:
        return _of_one_run(rated, entry, runs)
    contrast = contrast_of(provenance, runs)
    split = rated.log(contrast.runs).split(contrast)
    if split.evidence * (1 if contrast.is_good else -1) < _STILL_HOLDS:
        return None
    return entry_of(rated, contrast, entry)


def _of_one_run(rated: RatedRuns, entry: Entry, runs: Sequence[int]) -> Entry | None:
    """A writer's lesson stands or falls with the run that it was written from, which is its first source."""
    provenance, first = entry.provenance, runs[0]
    if rated.ids[first] != next(iter(provenance.sources)) or rated.succeeded[first] != provenance.is_good:
        return None
    kept = provenance._replace(sources=rated.sources(runs), is_detached=False)
    return entry._replace(provenance=kept, vector=aim_of(rated, np.sort(runs))[0])
