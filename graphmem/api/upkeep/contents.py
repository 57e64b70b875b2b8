"""Checking what a database cannot, and making again what is derived from a store's texts."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from graphmem import checks
from graphmem.analysis.runner import analyze, stored_analysis
from graphmem.api.upkeep.model_switch import texts_to_vectors
from graphmem.episodes.updates import pages_of_nodes
from graphmem.episodes.vectors import add_vectors
from graphmem.errors import DamagedStoreError, StoreUnavailableError
from graphmem.records.reports import Finding
from graphmem.replica.core import Core
from graphmem.store.documents import Batch, Head, VectorKey, VectorKind
from graphmem.store.episode_records import all_records
from graphmem.store.protocol import SALVAGE, StaleError
from graphmem.store.settings import settings_of
from graphmem.store.soundness import is_unaltered

_SEARCHED: tuple[VectorKind, ...] = ("state", "observation")
_VECTORS_PER_WRITE = 500
REPAIR = "`graphmem doctor` rebuilds that, given the right to write and the store's model."


def examine(core: Core, *, repair: bool) -> Iterator[Finding]:
    """Check each policy's nodes, vectors and analysis. It gives findings only for what is or was wrong."""
    for head in core.heads():
        name = checks.quoted(head.policy)
        try:
            altered, missing = _survey(core, head)
        except DamagedStoreError:
            yield Finding("nodes", "failure", f"some of {name} cannot be read", SALVAGE)
            continue
        if altered:
            detail = (
                f"{len(altered):,} of {name} no longer match their checksums: {checks.some_quoted(altered)}"
            )
            yield Finding("nodes", "failure", detail, SALVAGE)
            continue
        if missing and repair:
            _embed_again(core, head, missing)
            yield Finding(
                "vectors", "ok", f"made {len(missing):,} of {name} again, which were lost or damaged"
            )
        elif missing:
            yield Finding("vectors", "failure", f"{len(missing):,} of {name} are lost or damaged", REPAIR)
        if head.analyzed and head.kind == "steps" and stored_analysis(core, head.policy) is None:
            if repair:
                analyze(core, head.policy)
                yield Finding(
                    "analysis", "ok", f"made that of {name} again, with no group_by: it was damaged"
                )
            else:
                yield Finding(
                    "analysis", "warning", f"that of {name} is damaged, and counts as missing", REPAIR
                )


def _survey(core: Core, head: Head) -> tuple[list[str], dict[VectorKey, str]]:
    """The ids of nodes whose texts have changed by themselves, and the texts that lost their vectors.

    A chat's turn may have none yet, so it counts only if the store has one for it that is damaged.
    """
    settings_of(head)
    deque(all_records(core.store, head.policy), maxlen=0)
    stored = _sound_vectors(core, head)
    altered, missing = list[str](), dict[VectorKey, str]()
    for page in pages_of_nodes(core, head.policy):
        altered += [node.id for node in page if not is_unaltered(node)]
        steps = texts_to_vectors(core, [node for node in page if node.turn is None])
        turns = texts_to_vectors(core, [node for node in page if node.turn is not None])
        if unsound := turns.keys() - stored:
            steps |= {key: turns[key] for key in core.store.survey(head.policy, vectors=unsound).vectors}
        missing |= {key: text for key, text in steps.items() if key not in stored}
    if missing:  # Those that a writer or a search has added meanwhile are not missing.
        stored = _sound_vectors(core, head)
    return altered, {key: text for key, text in missing.items() if key not in stored}


def _sound_vectors(core: Core, head: Head) -> set[VectorKey]:
    return {(kind, key) for kind in _SEARCHED for key in core.store.vectors(head.policy, kind)[0]}


def _embed_again(core: Core, head: Head, texts: dict[VectorKey, str]) -> None:
    """Replace the vectors of those texts, in writes that fail if anything is erased meanwhile."""
    waiting, base = iter(texts.items()), head
    try:
        while part := dict(islice(waiting, _VECTORS_PER_WRITE)):
            batch = Batch(
                policy=head.policy, base=base, removing=True, copies_texts=True, drop_vectors=list(part)
            )
            add_vectors(core, batch, part, {})
            core.store.commit(batch)
            base = replace(base, removals=base.removals + 1)
    except StaleError:  # These texts may be among the erased.
        raise StoreUnavailableError(
            "Something erased nodes meanwhile. Run `graphmem doctor` again."
        ) from None
