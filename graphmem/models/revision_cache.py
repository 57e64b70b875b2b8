"""What a model worked out for one revision, kept so that the next costs only what has changed."""

from typing import Generic, TypeVar

from graphmem.models.model import LogView
from graphmem.records.steps import PolicySettings
from graphmem.values.arrays import Ints

T = TypeVar("T")


class Carry(Generic[T]):
    """Holds a model's work on the latest revision that it has seen. It is thread-safe."""

    def __init__(self) -> None:
        self._kept: tuple[int, PolicySettings, T] | None = None

    def changes(self, log: LogView) -> tuple[T, Ints] | None:
        """The work on an earlier revision and the states touched since, or `None` if there is none to use."""
        if self._kept is None or log.revision is None:
            return None
        revision, settings, work = self._kept
        return (
            (work, log.touched_since(revision))
            if revision <= log.revision and settings == log.settings
            else None
        )

    def keep(self, log: LogView, work: T) -> None:
        """Hold the work on that log, unless work on a later revision is held."""
        if log.revision is not None and (self._kept is None or self._kept[0] <= log.revision):
            self._kept = log.revision, log.settings, work
