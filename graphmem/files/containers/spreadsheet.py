"""graphmem's own CSV, in which no text can be taken for a formula."""

import csv
from collections.abc import Iterable
from typing import TextIO

from graphmem.files.containers.columns import folded
from graphmem.store.documents import Node
from graphmem.store.nodes import to_datetime

HEADER = [
    *("id", "policy", "episode", "state", "state_key", "action", "reward", "next_state", "next_state_key"),
    *("terminated", "truncated", "valid_actions", "outcome", "context", "created_at"),
]
# A last column, which says "chat" for a turn.
KIND = "kind"
_MARKED = ("=", "+", "-", "@", "'", "＝", "＋", "－", "＠")


def write(out: TextIO, nodes: Iterable[Node]) -> None:
    # Every text is quoted, or a spreadsheet that splits at semicolons could find a formula inside one.
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    out.write("\ufeff")  # Excel reads UTF-8 only after it.
    writer.writerow([*HEADER, KIND])
    for node in nodes:
        cells = {name: getattr(node, name) for name in HEADER} | {
            "reward": node.total_reward,
            "terminated": str(node.terminated).lower(),
            "truncated": str(node.truncated).lower(),
            "created_at": to_datetime(node.created_at).isoformat(),
            KIND: "steps" if node.turn is None else "chat",
        }
        writer.writerow(map(_as_text, cells.values()))


def _as_text(cell: object) -> object:
    is_risky = isinstance(cell, str) and (cell.lstrip().startswith(_MARKED) or cell.startswith(("\t", "\r")))
    return f"'{cell}" if is_risky else cell


def is_own(header: Iterable[str]) -> bool:
    """Whether that is the header of such a CSV, also after a user has moved, added or dropped columns."""
    names = set(map(folded, header))
    return {"id", "policy"} <= names and len(names.intersection(map(folded, HEADER))) > len(HEADER) * 2 / 3


def read_back(record: dict[str, str]) -> dict[str, str]:
    return {name: cell.removeprefix("'") for name, cell in record.items()}
