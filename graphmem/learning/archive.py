"""An analysis as the store keeps it: NumPy's archive format, with digests where the log has texts."""

import io
import json
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from graphmem.engine.runtime.table import Table
from graphmem.learning.generalizing.lens import Lens
from graphmem.learning.generalizing.verdicts import Verdicts
from graphmem.learning.nearby import Nearby
from graphmem.reports import Analysis, Comparison, Estimate
from graphmem.values.arrays import Ints
from graphmem.values.graph import END, FIRST_STATE

VERSION = 1
_COSINE_STEPS = 2**14


@dataclass(frozen=True, kw_only=True)
class Header:
    """`report` has no findings: they are worded when it is read. The counts say what was analysed."""

    report: Analysis
    nodes: int
    written: int
    removals: int
    settings: dict[str, Any]
    verdicts: Verdicts | None
    revision: int = -1


@dataclass(frozen=True, kw_only=True)
class Lists:
    """Neighbour lists that mean the same in any process: a state is its place in `ids`."""

    ids: Ints
    candidates: Ints
    nearby: Nearby

    @classmethod
    def of(cls, table: Table, states: Ints, candidates: Ints, nearby: Nearby) -> "Lists":
        """Any but `states` drop out. `candidates` are those among which the neighbours were sought."""
        places = np.full(len(table.states), END)
        places[states] = FIRST_STATE + np.arange(len(states))
        ids = np.array([0] * FIRST_STATE + [table.state_id(state) for state in states.tolist()], np.int64)
        listed = places[candidates]
        return cls(ids=ids, candidates=listed[listed != END], nearby=nearby.renumbered(places))

    def numbers(self, table: Table, size: int) -> Ints:
        """For each place, the state's number in that table, or END."""
        numbers = np.array([table.states.numbers.get(id, END) for id in self.ids.tolist()])
        numbers[:FIRST_STATE] = END
        return np.where(numbers < size, numbers, END)


class Stored(NamedTuple):
    """With a `lens`, the lists are by closeness through it."""

    header: Header
    lists: Lists
    lens: Lens | None


def encode(stored: Stored) -> bytes:
    header, lists, lens = stored
    parts: dict[str, Any] = lens._asdict() if lens else {}
    text, file = json.dumps(asdict(header), default=datetime.isoformat), io.BytesIO()
    np.savez(
        file,
        version=VERSION,
        header=np.frombuffer(text.encode(), np.uint8),
        ids=lists.ids,
        candidates=lists.candidates,
        states=lists.nearby.states,
        near=lists.nearby.near,
        similarity=np.rint(lists.nearby.similarity * _COSINE_STEPS).astype(np.int16),
        **parts,
    )
    return file.getvalue()


def decode(stored: bytes | None) -> Stored | None:
    """One in a newer release's format counts as missing: the next analysis replaces it."""
    if stored is None:
        return None
    with np.load(io.BytesIO(stored), allow_pickle=False) as archive:
        if archive["version"] != VERSION:
            return None
        similarity = archive["similarity"].astype(np.float32) / _COSINE_STEPS
        nearby = Nearby(archive["states"], archive["near"], similarity)
        lists = Lists(ids=archive["ids"], candidates=archive["candidates"], nearby=nearby)
        lens = Lens(*(archive[part] for part in Lens._fields)) if "projection" in archive else None
        return Stored(_header(json.loads(archive["header"].tobytes())), lists, lens)


def _header(fields: dict[str, Any]) -> Header:
    report = fields.pop("report")
    report["created_at"] = datetime.fromisoformat(report["created_at"])
    for name in ("agreement", "separation"):
        report[name] = report[name] and Comparison(**{who: Estimate(**e) for who, e in report[name].items()})
    verdicts = fields.pop("verdicts")
    return Header(report=Analysis(**report), verdicts=verdicts and Verdicts(*verdicts), **fields)
