"""The error family. Each error names its cause, and has a `code` that stays the same between releases."""


class GraphmemError(Exception):
    """The root of every error that graphmem raises on purpose. `field` names the input at fault."""

    code = "GRAPHMEM_ERROR"

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class InvalidInputError(GraphmemError, ValueError):
    """An argument, a setting or a file's content cannot be used. Nothing was stored."""

    code = "INVALID_INPUT"


class NotFoundError(GraphmemError, LookupError):
    """A call needs a node, an episode or a store that does not exist."""

    code = "NOT_FOUND"


class ConflictError(GraphmemError):
    """A write contradicts what is stored, such as an id that other content holds."""

    code = "CONFLICT"


class EmbedderError(GraphmemError):
    """The embedding model could not be loaded, or gave something that is not a vector."""

    code = "EMBEDDER_FAILED"


class EmbedderMismatchError(EmbedderError):
    """The store's vectors come from another model."""

    code = "EMBEDDER_MISMATCH"


class StoreError(GraphmemError):
    """The store cannot be used as it is: damaged, foreign, newer, read-only or forbidden."""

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
