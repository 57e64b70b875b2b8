"""What a report needs of each chat turn, as numbers. Reading them takes long, so an analysis stores them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from graphmem.chats.actions import STATUSES, Deed
from graphmem.chats.chat import Heard, Turn
from graphmem.chats.commands import command_of, programs_of
from graphmem.chats.parts import Call, Result
from graphmem.chats.results import calls_made, is_error
from graphmem.models.chats.error_kinds import Template, template
from graphmem.models.chats.situation import status
from graphmem.models.index import StoredChat
from graphmem.values.arrays import Ints

FAILED = STATUSES.index("error")
NO_REQUEST, UNGROUPED = -2, -1
# How a turn used something: as a call's tool or first program, later in a command, or with a flag.
CHIEFLY, ALSO, FLAGGED = range(3)

_TABLES = ("position", "chat", "deed", "status", "error", "task"), ("use_position", "used", "how")


def code_of(deed: Deed) -> int:
    """The checksum that stands for a deed."""
    return crc32(f"{deed.is_command:d}{deed.action}".encode())


REPLY = code_of(Deed(()))


def uses_of(turn: Turn) -> Iterator[tuple[Deed, int]]:
    """The tools, programs and flags that a turn used, each with how it used it."""
    if not turn.calls:
        yield Deed(()), CHIEFLY
    for call in turn.calls:
        programs = programs_of((command_of(call) or "")[:500])
        if not programs:
            yield Deed((call.name,)), CHIEFLY
        for place, (program, flags) in enumerate(programs):
            yield Deed((program,), True), ALSO if place else CHIEFLY
            yield from ((Deed((f"{program} {flag}",), True), FLAGGED) for flag in flags)


def error_of(turn: Turn, heard: Heard) -> tuple[Call | None, Result] | None:
    """The first error that followed a turn, with the call that gave it if that can be told."""
    for place, result in enumerate(heard.results):
        if is_error(result):
            if len(turn.calls) == len(heard.results):
                return turn.calls[place], result
            return (turn.calls[0] if len(turn.calls) == 1 else None), result
    return None


def signature(turn: Turn, call: Call | None, result: Result) -> tuple[str, Template]:
    """What tells an error's kind: its tool and its template."""
    return call.name if call else turn.action, template(result.text)


@dataclass(frozen=True, eq=False)
class Traits:
    """Two tables by ascending position: one row for each turn, and one for each thing that a turn used.

    `chat` is the position of its first turn. `deed`, `error` and `used` are checksums, `status` is a place in
    `STATUSES`, and `error` is 0 for none. The turn that has a chat's request has its `task`. A turn of
    which no call ran has used nothing.
    """

    position: Ints
    chat: Ints
    deed: Ints
    status: Ints
    error: Ints
    task: Ints
    use_position: Ints
    used: Ints
    how: Ints

    @classmethod
    def of(cls, chats: Iterable[StoredChat], positions: Ints) -> "Traits":
        """The traits of those chats' turns. `positions` has each row's position."""
        turns, uses = [], []
        for stored in chats:
            chat, first = stored.chat, positions[stored.rows[0]]
            asking = next((at for at, heard in enumerate(chat.heard[:-1]) if heard.user), 0)
            for at, (row, turn, heard) in enumerate(
                zip(stored.rows, chat.turns, chat.heard[1:], strict=True)
            ):
                went = STATUSES.index(status(heard))
                error = went == FAILED and error_of(turn, heard)
                kind = crc32(repr(signature(turn, *error)).encode()) + 1 if error else 0
                task = UNGROUPED if at == asking else NO_REQUEST
                turns.append((positions[row], first, code_of(Deed.of(turn)), went, kind, task))
                made = calls_made(turn, heard)
                used = dict.fromkeys(uses_of(Turn(made))) if made or not turn.calls else {}
                uses += [(positions[row], code_of(deed), how) for deed, how in used]
        return cls(*np.array(turns, np.int64).reshape(-1, 6).T, *np.array(uses, np.int64).reshape(-1, 3).T)

    @classmethod
    def load(cls, stored: Mapping[str, NDArray[Any]]) -> "Traits":
        return cls(*(stored[each.name] for each in fields(cls)))

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in vars(self).values())

    def replacing(self, gone: Ints, new: "Traits") -> "Traits":
        """A copy without the turns at the positions `gone`, and with the `new` ones."""
        changed: dict[str, Ints] = {}
        for key, *others in _TABLES:
            both = {name: np.concatenate([vars(self)[name], vars(new)[name]]) for name in (key, *others)}
            is_kept = np.append(~np.isin(vars(self)[key], gone), np.ones(len(vars(new)[key]), bool))
            order = np.flatnonzero(is_kept)[np.argsort(both[key][is_kept], kind="stable")]
            changed |= {name: column[order] for name, column in both.items()}
        return replace(self, **changed)
