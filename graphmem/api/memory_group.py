"""Many memories in one process, within one `cache_mb`."""

from graphmem.api.memory import AgentMemory
from graphmem.config import MemoryConfig
from graphmem.embedders.protocol import Embedder
from graphmem.records.progress import Progress
from graphmem.store import limit_page_caches
from graphmem.store.cache import Budget

_MIB = 2**20
# How `cache_mb` is divided: for the caches, for SQLite's pages, and for being open at all.
# The rest is for what their estimates miss, such as spare room in arrays and gaps in the heap.
_CACHES, _PAGES, _OPEN = 1 / 3, 1 / 16, 1 / 4
# The connections and statements of an open store, and what a server keeps for it.
_BYTES_WHILE_OPEN = 5 * _MIB // 4
# One question may need a table, two indexes of vectors, and the recent texts' vectors.
_ENTRIES_OF_A_CALL = 4


class MemoryGroup:
    """Opens memories that share one embedder and one budget for their caches, and no data.

    `most_open` is how many of them fit into `cache_mb` at a time. Closing them is up to the caller.
    """

    def __init__(self, cache_mb: int, embedder: Embedder | None = None) -> None:
        self._embedder = embedder
        self._budget = Budget(int(cache_mb * _MIB * _CACHES), _ENTRIES_OF_A_CALL)
        self.most_open = max(1, int(cache_mb * _MIB * _OPEN) // _BYTES_WHILE_OPEN)
        limit_page_caches(max(_MIB, int(cache_mb * _MIB * _PAGES)))

    @property
    def cached_bytes(self) -> int:
        return self._budget.nbytes

    def open(self, config: MemoryConfig, *, progress: Progress | None = None) -> AgentMemory:
        with self._budget.shared():
            return AgentMemory(config, self._embedder, progress=progress)
