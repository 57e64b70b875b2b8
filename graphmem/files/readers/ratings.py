"""Reads the file of `--rewards`, which has ids and the ratings of the runs that they name."""

import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from graphmem import checks
from graphmem.errors import InvalidInputError
from graphmem.files.containers import cells
from graphmem.files.containers.columns import RATING_NAMES, Layout, folded
from graphmem.files.containers.rows import Row
from graphmem.files.readers.reader import Reader
from graphmem.files.scratch.area import Staging
from graphmem.files.scratch.runs import Rating

_ID_NAMES = set(map(folded, RATING_NAMES["rating_id"].split()))
_VERDICTS = {"resolved_ids": 1, "unresolved_ids": 0}


def loosely(id: object) -> str:
    """An id in the form in which ids are matched, ignoring letter case, outer spaces and Unicode variants."""
    return unicodedata.normalize("NFKC", cells.episode_name(id)).casefold().strip()


def is_rated(staging: Staging, name: str) -> bool:
    return bool(staging.ratings) and staging.ledger.get("rated", ascii(loosely(name))) is not None


class RatingReader(Reader):
    def take_all(self, rows: Iterable[Row]) -> None:
        super().take_all(pair for row in rows for pair in self._pairs(row))

    def take(self, place: str, content: Any) -> None:
        record, layout = self.fields_of(content)
        columns = self._id_columns(record, layout)
        if "rating" not in layout.fields or not columns:
            raise self.columns.lack(record, ["rating_id" if "rating" in layout.fields else "rating"])
        column = layout.fields["rating"]
        ids = {folded(c): cells.episode_name(record[c]) for c in columns if not cells.is_empty(record[c])}
        if cells.is_null(record[column]):
            self.staging.tallies["Rows of --rewards with no rating were left out: {:,}."] += 1
        elif not ids:
            raise InvalidInputError(
                f"column {checks.quoted(columns[0])}: it is empty, and a rating needs an id."
            )
        else:
            value = self.parsed(record, column, self.spellings(column).reward)
            others = {folded(c): loosely(cell) for c, cell in record.items() if c != column}
            self.staging.ratings.append(
                Rating(place, {c: checks.name("the id", id) for c, id in ids.items()}, others, value)
            )
            for id in ids.values():
                self.staging.ledger.add("rated", ascii(loosely(id)))

    def _id_columns(self, record: dict[str, Any], layout: Layout) -> list[str]:
        """The columns that may hold the id of the rated run.

        If a column has a conversation's id, a plain `id` is the rating's own, and is left out.
        """
        if "rating_id" in self.columns.chosen:
            return [layout.fields["rating_id"]] if "rating_id" in layout.fields else []
        others = [c for c in record if c != layout.fields.get("rating") and not c.startswith("column ")]
        ids = [c for c in others if folded(c).endswith("id") and folded(c) not in ("id", "userid", "raterid")]
        return (
            [c for c in others if folded(c) in _ID_NAMES]
            or [c for c in others if folded(c) == "id"] + ids
            or others[:1] * (len(others) == 1)
        )

    def _pairs(self, row: Row) -> Iterator[Row]:
        """Split an object from ids to ratings, or SWE-bench's report, into a row for each id.

        Any other row is yielded as it is.
        """
        given = row.content
        if isinstance(given, dict) and isinstance(given.get("resolved_ids"), list):
            lists = ((given.get(name), value) for name, value in _VERDICTS.items())
            pairs = [(id, value) for ids, value in lists if isinstance(ids, list) for id in ids]
        elif (
            isinstance(given, dict)
            and self.rows.format == "JSON"
            and self.columns.missing(self.columns.with_nested(given))
        ):
            pairs = [] if _ID_NAMES & set(map(folded, given)) or "id" in given else list(given.items())
        else:
            pairs = []
        column = self.columns.chosen.get("rating", "rating")
        for id, value in pairs:
            fields = value if isinstance(value, dict) else {column: value}
            yield Row(f"the id {checks.quoted(id)}", fields | {"episode": id})
        if not pairs:
            yield row
