"""What `graphmem doctor` checks. It changes nothing, and creates no store."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

from graphmem import checks
from graphmem.admin.statistics import analysis_status
from graphmem.config import MemoryConfig, store_file
from graphmem.embedders.models import load_model
from graphmem.embedders.protocol import embed_checked
from graphmem.engine.runtime.core import Core
from graphmem.engine.runtime.embedding import PROBE
from graphmem.errors import EmbedderMismatchError, GraphmemError, NotFoundError
from graphmem.store.documents import Finding


def diagnose(configure: Callable[[], MemoryConfig]) -> Iterator[Finding]:
    """An error's message names its cure, so it stands as the finding's detail."""
    try:
        config = replace(configure(), create=False)
    except GraphmemError as error:
        yield Finding("configuration", "failure", str(error), "Mend that option or GRAPHMEM_* variable.")
        return
    where = f"{config.arango.database} at {config.arango.url}" if config.arango else store_file(config)
    yield Finding("configuration", "ok", f"the store is {where}")
    yield (model := _model(config.embedding_model))
    try:
        with closing(Core(config, None)) as core:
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


def _model(name: str) -> Finding:
    try:
        (vector,) = embed_checked(load_model(name), [PROBE])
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
