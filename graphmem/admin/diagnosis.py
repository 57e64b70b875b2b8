"""What `graphmem doctor` checks. It changes nothing, and creates no store."""

import shlex
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from graphmem import checks
from graphmem.admin.statistics import analysis_status
from graphmem.config import MemoryConfig, store_file
from graphmem.embedders.models import load_model
from graphmem.embedders.protocol import Embedder, checked_embedder, embed_checked
from graphmem.engine.runtime.core import Core
from graphmem.engine.runtime.embedding import PROBE
from graphmem.errors import EmbedderMismatchError, GraphmemError, NotFoundError
from graphmem.reports import Finding


def diagnose(config: MemoryConfig | None = None, embedder: Embedder | None = None) -> Iterator[Finding]:
    """Check the model and the store that `AgentMemory(config, embedder)` would use, one finding at a time.

    What is wrong with them is a finding, and never an error.
    """
    config = MemoryConfig.from_env() if config is None else checks.instance("config", config, MemoryConfig)
    return _findings(replace(config, create=False), checked_embedder(embedder))


def _findings(config: MemoryConfig, embedder: Embedder | None) -> Iterator[Finding]:
    """An error's message names its cure, so it stands as the finding's detail."""
    where = f"{config.arango.database} at {config.arango.url}" if config.arango else store_file(config)
    yield Finding("configuration", "ok", f"the store is {where}")
    yield (model := _model(config.embedding_model, embedder))
    try:
        with closing(Core(config, embedder)) as core:
            yield from core.store.check()
            if model.status == "ok":
                yield _match(core)
            yield from _analyses(core)
    except NotFoundError as error:
        yield Finding(
            "store", "failure", str(error), "If it is to be new, `graphmem import FILE` creates it."
        )
    except GraphmemError as error:
        yield Finding("connection" if config.arango else "store", "failure", str(error))


def _model(name: str, embedder: Embedder | None) -> Finding:
    name = name if embedder is None else type(embedder).__qualname__
    try:
        (vector,) = embed_checked(load_model(name) if embedder is None else embedder, [PROBE])
    except GraphmemError as error:
        return Finding("model", "failure", str(error))
    return Finding("model", "ok", f"{name} gives {len(vector)} dimensions")


def _match(core: Core) -> Finding:
    try:
        space = core.embedding.space_for_reading()
    except EmbedderMismatchError as error:
        return Finding("vectors", "failure", str(error))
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
