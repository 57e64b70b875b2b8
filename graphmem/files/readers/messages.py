"""Reads chats from a table with one message in each row, as a database exports them."""

import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from graphmem import checks
from graphmem.chats.dialects.openai import ROLES
from graphmem.errors import InvalidInputError
from graphmem.files.containers import cells
from graphmem.files.containers.columns import RUN_NAMES, WHOLE_MESSAGES, Columns, folded
from graphmem.files.containers.rows import Row, Rows
from graphmem.files.readers.chats import ChatReader, is_message
from graphmem.files.readers.reader import Options, Reader
from graphmem.files.readers.row_order import REORDERED, Position, Positions, in_order
from graphmem.files.scratch.area import Staging
from graphmem.files.scratch.ledger import Groups

_ROLES = {
    **ROLES,
    **dict.fromkeys(("customer", "client", "visitor"), "user"),
    **dict.fromkeys(("agent", "bot", "chatbot", "gpt", "llm"), "assistant"),
}
# What a single chat's messages have besides.
_OWN = ("id", "name", "type", "status", "refusal", "callid", "arguments", "output", "data", "iserror")


class _Message(NamedTuple):
    """One row's message, which is `None` if the row could not be read. `fields` has its other plain cells."""

    place: str
    message: Any
    position: Position = Position(None, None)
    serial: int | None = None
    rating: float | None = None
    moment: str | None = None
    fields: dict[str, Any] = {}  # noqa: RUF012


class MessageReader(Reader):
    """Groups rows of messages into chats by their conversation's id.

    Rows with no such id are one chat, whose id is `named`: the name of its file.
    """

    def __init__(self, rows: Rows, columns: Columns, options: Options, staging: Staging, named: str) -> None:
        super().__init__(rows, columns, options, staging)
        self._named, self._chats, self._positions = named, Groups[_Message](), Positions(self)
        self._id_column, self._others = "id", dict[str, Any]()

    def close(self) -> None:
        self._chats.close()

    def use_of(self, column: str, value: object) -> str:
        return f"context.{column}, if a chat's rows agree"

    def take(self, place: str, content: Any) -> None:
        record, layout = self.fields_of(content)
        given = {
            field: column
            for field, column in layout.fields.items()
            if not (cells.is_empty if field == "content" else cells.is_null)(record[column])
        }
        for field in sorted(layout.fields.keys() & {"episode", "role"} - given.keys()):
            if field == "episode" or not isinstance(_parsed(record.get(given.get("content", ""))), dict):
                raise InvalidInputError(
                    f"column {checks.quoted(layout.fields[field])}: it is empty, and a row needs it."
                )
        moment = rating = None
        if column := given.get("created_at"):
            moment = self.parsed(record, column, self.spellings(column).moment)
        if column := given.get("reward"):
            rating = self.parsed(record, column, self.spellings(column).reward)
        fields = {c: record[c] for c in layout.rest if not isinstance(record[c], dict | list) and c != "type"}
        self._others = self._others or fields
        serials = (cells.whole_number(record[c]) for c in record if folded(c) in ("id", "messageid"))
        name = cells.episode_name(record[given["episode"]]) if "episode" in given else None
        self._id_column = given.get("episode", self._id_column)
        message = _Message(
            place,
            record
            if name is None and not self.rows.delimiter and is_message(record)
            else _message(record, given),
            self._positions.of(record, moment),
            next(serials, None),
            rating,
            moment.isoformat() if moment else None,
            fields | {self._id_column: name or self._named},
        )
        self._chats.add(name, message)

    def skip(self, content: Any) -> None:
        """Leave out the whole chat of a bad row.

        With a message missing, it would teach what never happened.
        """
        record = self.columns.with_nested(content) if isinstance(content, dict) else {}
        try:
            column = self.columns.layout(tuple(record)).fields.get("episode")
        except InvalidInputError:
            return
        self._chats.add(cells.episode_name(record[column]) if column else None, _Message("", None))

    def finish(self) -> None:
        super().finish()
        shown, columns = dict(self.staging.columns), Columns(RUN_NAMES, {})
        if "episode" in self.fields_seen:
            columns = Columns(RUN_NAMES, {"episode": self._id_column})
        elif others := [column for column in self._others if folded(column) not in _OWN]:
            self.staging.note(
                f"No column names the chats, so all rows are one chat. If {checks.quoted(others[0])} "
                "or another does, say --map episode=COLUMN."
            )
        chats = ChatReader(self.rows._replace(delimiter=None), columns, self.options, self.staging)
        chats.passes_over_empty = "episode" in self.fields_seen
        chats.take_all(self._runs())
        self.staging.columns = shown

    def _runs(self) -> Iterator[Row]:
        for rows in self._chats:
            if any(row.message is None for row in rows):
                continue
            # A database numbers its rows as they come, which settles the order within one second.
            numbered = in_order(rows, lambda row: Position(row.serial, None))
            ordered = in_order(numbered, lambda row: row.position, steps_may_repeat=True)
            if ordered != rows:
                self.staging.tallies[REORDERED] += 1
            ratings = [row.rating for row in ordered if row.rating is not None]
            if len(set(ratings)) > 1:
                self.staging.tallies[
                    "Chats whose rows have several ratings, of which the last counts: {:,}."
                ] += 1
            shared = {c: v for c, v in rows[0].fields.items() if all(row.fields.get(c) == v for row in rows)}
            run = shared | {
                "messages": [row.message for row in ordered],
                "reward": ratings[-1] if ratings else None,
                "created_at": ordered[0].moment,
            }
            yield Row(f"the chat that starts in {rows[0].place.removeprefix(self.staging.prefix)}", run)


def _message(record: dict[str, Any], given: dict[str, str]) -> Any:
    cell = record.get(given.get("content", ""))
    content = _parsed(cell)
    if "role" not in given:
        return content if isinstance(content, dict) else record
    if (role := _ROLES.get(cells.word(record[given["role"]]))) is None:
        cause = f"{checks.quoted(record[given['role']])} is none of {', '.join(_ROLES)}."
        raise InvalidInputError(f"column {checks.quoted(given['role'])}: {cause}")
    if isinstance(content, dict) and "content" in content and folded(given["content"]) in WHOLE_MESSAGES:
        return {"role": role} | content
    message = {
        key: value for key, value in record.items() if key not in given.values() and not cells.is_null(value)
    }
    for flag in message.keys() & {"is_error", "error"}:
        message[flag] = cells.flag(message[flag]) if cells.is_flag(message[flag]) else True
    if "tool_calls" in given:
        calls = _parsed(record[given["tool_calls"]])
        message["tool_calls"] = [calls] if isinstance(calls, dict) else calls
    if not _is_blocks(content):
        is_absent = cell is None or ("tool_calls" in given and cells.is_null(cell))
        content = None if is_absent else cell if isinstance(cell, list) or role == "tool" else _as_text(cell)
    return message | {
        "role": role,
        "parts" if folded(given.get("content", "")) == "parts" else "content": content,
    }


def _as_text(cell: object) -> str:
    return unicodedata.normalize("NFC", cell) if isinstance(cell, str) else cells.text(cell)


def _parsed(cell: object) -> Any:
    return cells.literal(cell) if isinstance(cell, str) and cell.startswith(("[", "{")) else cell


def _is_blocks(content: object) -> bool:
    """Whether parsed content is a list of message blocks, and not other JSON that a message's text held."""
    marks = (
        "text",
        "toolUse",
        "toolResult",
        "functionCall",
        "functionResponse",
        "function_call",
        "function_response",
    )
    return isinstance(content, list) and any(
        isinstance(block, dict)
        and (str(block.get("type")).startswith("tool") or not block.keys().isdisjoint(marks))
        for block in content
    )
