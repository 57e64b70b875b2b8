"""The error family. Each error names its cause, and has a `code` that stays the same between releases."""


class GraphmemError(Exception):
    """The base class of every error that graphmem raises on purpose.

    Attributes:
        code: A name for the kind of error, which stays the same between releases.
        field: The name of the input at fault, or `None` if no single input is.
    """

    code = "GRAPHMEM_ERROR"

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class InvalidInputError(GraphmemError, ValueError):
    """An argument, a setting or a file's content cannot be used. Nothing was stored.

    Rewards must lie within ±1e100. Ids, keys and policy names may have 1,024 characters, and a state 32 MiB.
    """

    code = "INVALID_INPUT"


class NotFoundError(GraphmemError, LookupError):
    """A call needs a step, an episode, a policy, a file or a store that does not exist."""

    code = "NOT_FOUND"


class ConflictError(GraphmemError):
    """A write contradicts what is stored, as when its id belongs to other content."""

    code = "CONFLICT"


class EmbedderError(GraphmemError):
    """The embedder could not be loaded, or gave something that is not a vector."""

    code = "EMBEDDER_FAILED"


class EmbedderMismatchError(EmbedderError):
    """The store's vectors come from another embedder. `AgentMemory.reembed` replaces them."""

    code = "EMBEDDER_MISMATCH"


class StoreError(GraphmemError):
    """The store cannot be used: it is damaged, not graphmem's, too new, read-only or forbidden."""

    code = "STORE_ERROR"


class StoreUnavailableError(StoreError):
    """The store is unreachable, locked or full. The same call may work later."""

    code = "STORE_UNAVAILABLE"


class DamagedStoreError(StoreError):
    """The store's content is damaged. This class is internal: callers know it as `StoreError`."""

    CURE = "Run `graphmem doctor`, restore a backup, or save the rest with `graphmem export --salvage`"


class StoreGoneError(StoreUnavailableError):
    """The file that this process has open is no longer the store's.

    This class is internal: callers know it as `StoreUnavailableError`.
    """
