"""The base class of the readers of step tables and of chats, and the options of an import."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from graphmem import checks
from graphmem.errors import InvalidInputError
from graphmem.files.containers import cells
from graphmem.files.containers.columns import Columns, Layout
from graphmem.files.containers.rows import Row, Rows
from graphmem.files.containers.source import File, check_encoding
from graphmem.files.scratch.area import BadRowsError, Staging
from graphmem.records.steps import PolicyKind

T = TypeVar("T")

_MOST_COLUMNS_SHOWN = 200


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of one import, checked when they are made. `import_file` describes each."""

    policy: str | None = None
    kind: PolicyKind = "steps"
    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    reward: float | None = None
    skip_unrated: bool = False
    skip_bad_rows: bool = False
    decimal_comma: bool | None = None
    day_first: bool | None = None
    rewards: File | None = None

    def __post_init__(self) -> None:
        checks.optional_name("policy", self.policy)
        if self.kind not in ("steps", "experience"):
            raise checks.invalid("kind", "'steps' or 'experience'", self.kind)
        if not isinstance(self.columns, Mapping):
            raise checks.invalid("columns", "a dict from fields to columns", self.columns)
        if self.encoding is not None:
            check_encoding(self.encoding)
        if self.rewards is not None and self.kind == "experience":
            raise InvalidInputError("--rewards rates episodes, and lessons have none.", field="rewards")
        if self.reward is not None:
            object.__setattr__(self, "reward", checks.reward("reward", self.reward))
            if self.skip_unrated:
                raise InvalidInputError("Give either --reward or --skip-unrated, not both.", field="reward")
        for name in ("skip_unrated", "skip_bad_rows", "decimal_comma", "day_first"):
            if getattr(self, name) is not None:
                checks.flag(name, getattr(self, name))

    @property
    def target(self) -> str:
        return self.policy or ("experience" if self.kind == "experience" else "default")


class UnratedError(InvalidInputError):
    """A run has no reward. This stops the import, and does not count as a bad row that may be skipped."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} has no reward. Nothing was stored. Give what is unrated one with --reward N, or leave "
            "it out with --skip-unrated. If the reward goes by another name, say --map reward=COLUMN.",
            field="reward",
        )


def episode_id(name: str, first_id: str) -> str:
    return f"{name[: checks.MAX_NAME_LENGTH // 2]}-{first_id[: checks.MAX_NAME_LENGTH // 2 - 1]}"


class Reader:
    """The base class of readers, which check a file's rows one by one and add them to the `staging`."""

    def __init__(self, rows: Rows, columns: Columns, options: Options, staging: Staging) -> None:
        self.rows, self.columns, self.options, self.staging = rows, columns, options, staging
        self.policy = options.target
        self.fields_seen: set[str] = set()
        self._layout: Layout | None = None
        self._spellings: dict[str, cells.Spellings] = {}

    def take(self, place: str, content: Any) -> None:
        """Stage the row, or raise `InvalidInputError`."""
        raise NotImplementedError

    def skip(self, content: Any) -> None:
        """Handle a bad row that was left out. By default, this does nothing."""

    def take_all(self, rows: Iterable[Row]) -> None:
        for place, content in rows:
            try:
                if isinstance(content, InvalidInputError):
                    raise content
                self.take(f"{self.staging.prefix}{place}", content)
                self.staging.good_rows += 1
            except (UnratedError, BadRowsError):
                raise
            except (InvalidInputError, RecursionError) as error:
                if getattr(error, "field", None) in ("file", "encoding"):
                    raise
                cause = error if isinstance(error, InvalidInputError) else "it is nested too deeply."
                self.staging.bad_rows.add(f"{self.staging.prefix}{place}", cause)
                self.skip(content)

    def finish(self) -> None:
        """Finish after the last row, and check that every column that `--map` names was found."""
        if absent := [f for f, column in self.columns.chosen.items() if column and f not in self.fields_seen]:
            raise self.columns.lack(self.staging.columns, absent)

    def close(self) -> None:
        """Release any scratch space that the reader holds."""

    def fields_of(self, content: Any) -> tuple[dict[str, Any], Layout]:
        if not isinstance(content, dict):
            raise InvalidInputError(f"{checks.quoted(content)} is not an object with named fields.")
        record = self.columns.with_nested(content)
        layout = self.columns.layout(tuple(record))
        if layout is not self._layout:
            self._layout = layout
            self.fields_seen.update(layout.fields)
            if len(self.staging.columns) < _MOST_COLUMNS_SHOWN:
                fields = {column: field for field, column in layout.fields.items()}
                self.staging.columns |= {c: fields.get(c) or self.use_of(c, record[c]) for c in record}
        return record, layout

    def use_of(self, column: str, value: object) -> str:
        """Describe, for the import's report, where a column goes that holds no known field."""
        return f"context.{column}"

    def parsed(self, record: dict[str, Any], column: str, parse: Callable[[Any], T]) -> T:
        try:
            return parse(record[column])
        except InvalidInputError as error:
            raise InvalidInputError(f"column {checks.quoted(column)}: {error}") from None

    def spellings(self, column: str) -> cells.Spellings:
        def values() -> Iterator[object]:
            for _, content in self.rows.read():
                if isinstance(content, dict):
                    yield self.columns.with_nested(content).get(column)

        if column not in self._spellings:
            self._spellings[column] = cells.Spellings(
                values,
                decimal_comma=self.options.decimal_comma,
                day_first=self.options.day_first,
                usually_points=self.rows.delimiter in (None, ","),
            )
        return self._spellings[column]
