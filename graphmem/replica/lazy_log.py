"""A log whose transitions are fetched only if they are read."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from graphmem.values.arrays import Ints
from graphmem.values.graph import Log


class LazyLog(Log):
    """Advice on chats reads no transitions, and to lend them would have each turn's write copy a column."""

    _whole: Callable[[], Log]

    @classmethod
    def of(cls, whole: Callable[[], Log], **columns: Any) -> "LazyLog":
        """`columns` are all but the transitions, which come from the log that `whole` gives."""
        log = cls.__new__(cls)
        vars(log).update(columns, _whole=whole)
        return log

    @cached_property
    def _fetched(self) -> Log:
        return self._whole()

    @cached_property
    def next(self) -> Ints:
        return self._fetched.next

    @cached_property
    def link_source(self) -> Ints:
        return self._fetched.link_source

    @cached_property
    def link_target(self) -> Ints:
        return self._fetched.link_target
