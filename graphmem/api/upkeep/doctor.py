"""What `graphmem doctor` checks. It creates no store."""

import shlex
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from graphmem import checks
from graphmem.api.upkeep import contents
from graphmem.config import MemoryConfig, store_file
from graphmem.embedders.models import load_model
from graphmem.embedders.protocol import Embedder, checked_embedder, embed_checked
from graphmem.errors import DamagedStoreError, EmbedderMismatchError, GraphmemError, NotFoundError
from graphmem.files.salvage import Salvage
from graphmem.records.progress import Progress, unwatched
from graphmem.records.reports import Finding
from graphmem.replica.core import Core
from graphmem.replica.embedder import PROBE
from graphmem.report.statistics import analysis_status
from graphmem.store import open_remains, open_store, rebuild_file
from graphmem.store.protocol import SALVAGE


def diagnose(
    config: MemoryConfig | None = None,
    embedder: Embedder | None = None,
    *,
    repair: bool = False,
    progress: Progress | None = None,
) -> Iterator[Finding]:
    """Check a store and its embedder, as `graphmem doctor` does, and yield the findings one at a time.

    A problem with the store or the embedder is a finding, and is not raised as an error.

    Args:
        config: The store and the embedder to check, as for `AgentMemory`.
        embedder: An embedder to check instead of `config.embedding_model`.
        repair: Rebuild any damaged indexes, vectors and analyses from the rest of the store.
        progress: A function that gets a stage's name and the share of it that is done, while an older store
            is upgraded.
    """
    config = MemoryConfig.from_env() if config is None else checks.instance("config", config, MemoryConfig)
    return _findings(
        replace(config, create=False),
        checked_embedder(embedder),
        checks.flag("repair", repair),
        progress or unwatched,
    )


def _findings(
    config: MemoryConfig, embedder: Embedder | None, repair: bool, progress: Progress
) -> Iterator[Finding]:
    """The findings of `diagnose`. An error becomes one, with its message, which names its cure."""
    where = f"{config.arango.database} at {config.arango.url}" if config.arango else store_file(config)
    yield Finding("configuration", "ok", f"the store is {where}")
    yield (model := _model(config.embedding_model, embedder))
    try:
        found = _of_database(config, progress)
        if not config.arango and _have_failed(found, "file", "edges"):
            yield (mended := _mend_file(config, found, repair=repair))
            if mended.status != "ok":
                return
            found = _of_database(config, progress)
        yield from found
        with closing(Core(config, embedder)) as core:
            if model.status == "ok":
                yield (match := _match(core))
                found.append(match)
            if not _have_failed(found, "layout") and not _has_damaged_space(core):
                may_write = not _have_failed([model, *found], "model", "vectors", "rights")
                yield from contents.examine(core, repair=repair and may_write)
            yield from _analyses(core)
    except NotFoundError as error:
        yield Finding(
            "store", "failure", str(error), "If it is to be new, `graphmem import FILE` creates it."
        )
    except GraphmemError as error:
        is_out_of_reach = config.arango and not isinstance(error, DamagedStoreError)
        yield Finding("connection" if is_out_of_reach else "store", "failure", str(error))


def _of_database(config: MemoryConfig, progress: Progress) -> list[Finding]:
    try:
        with closing(open_store(config, progress)) as store:
            return store.check()
    except DamagedStoreError:
        if config.arango:
            raise
        return [Finding("file", "failure", f"{store_file(config)} is damaged, or is not a graphmem store")]


def _have_failed(findings: list[Finding], *names: str) -> bool:
    return any(finding.status == "failure" and finding.check in names for finding in findings)


def _mend_file(config: MemoryConfig, found: list[Finding], *, repair: bool) -> Finding:
    """Rebuild a damaged file if `repair` is set and nothing would be lost, or else say what to do."""
    failure = next(finding for finding in found if _have_failed([finding], "file", "edges"))
    with open_remains(config) as remains:
        salvage = Salvage(remains, remains.heads(), unwatched)
        deque(salvage.lines(), maxlen=0)
    if salvage.lost:
        return replace(failure, detail=" ".join([f"{failure.detail}.", *salvage.lost]), cure=SALVAGE)
    if not repair:
        return replace(failure, detail=f"{failure.detail}. No node is lost", cure=contents.REPAIR)
    rebuild_file(config)
    return Finding("repair", "ok", f"{failure.detail}. It is rebuilt, with all {salvage.nodes:,} nodes")


def _has_damaged_space(core: Core) -> bool:
    try:
        core.store.space()
    except DamagedStoreError:
        return True
    return False


def _model(name: str, embedder: Embedder | None) -> Finding:
    name = name if embedder is None else type(embedder).__qualname__
    try:
        (vector,) = embed_checked(load_model(name) if embedder is None else embedder, [PROBE])
    except GraphmemError as error:
        return Finding("model", "failure", str(error))
    return Finding("model", "ok", f"{name} gives {len(vector)} dimensions")


def _match(core: Core) -> Finding:
    """The finding on whether the store's vectors come from the configured model."""
    try:
        space = core.embedding.space_for_reading()
    except EmbedderMismatchError as error:
        return Finding("vectors", "failure", str(error))
    except DamagedStoreError:
        return Finding(
            "vectors", "failure", "the record of their model is damaged", "Run `graphmem reembed`."
        )
    return Finding("vectors", "ok", "they come from this model" if space else "there are none yet")


def _analyses(core: Core) -> Iterator[Finding]:
    for head in core.heads():
        if status := analysis_status(core, head):
            detail = f"that of {checks.quoted(head.policy)} is {status}"
            if status == "current":
                yield Finding("analysis", "ok", detail)
            else:
                cure = f"Run `graphmem analyze --policy {shlex.quote(head.policy)}`."
                yield Finding("analysis", "warning", detail, cure)
