"""The file of tenants: a table in CSV, with each tenant's name, tokens and store."""

import csv
import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from graphmem.config import MemoryConfig
from graphmem.errors import InvalidInputError

_COLUMNS = ("tenant", "token", "read_token", "db", "arango_database")
_HEADER = "tenant,token,read_token,db"
_MOST_BYTES = 16 * 2**20
# A name goes into the log and the metrics.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
# The characters of a bearer token (RFC 6750).
_TOKEN = re.compile(r"[A-Za-z0-9._~+/=-]{16,512}")
# What a store keeps beside its file, under its name.
_SIDE_FILE = re.compile(r"-(wal|shm|journal|mark|lock|snapshot-.*)$")


@dataclass(frozen=True, kw_only=True)
class Tenant:
    """One tenant's name, tokens and store."""

    name: str
    store: MemoryConfig
    tokens: tuple[str, ...] = field(default=(), repr=False)
    read_tokens: tuple[str, ...] = field(default=(), repr=False)


class _LineError(Exception):
    """What is wrong with a line. It quotes no cell, since a token may have slipped into any of them."""


def read_tenants(path: str | os.PathLike[str], common: MemoryConfig, metrics_token: str = "") -> list[Tenant]:
    """The tenants in that file. Their stores have the settings of `common`, and its ArangoDB server if any.

    Raises `InvalidInputError`, with the line, unless each name, each token and each store is there once.
    """
    file = Path(path).expanduser()
    columns: list[str] = []
    tenants: list[Tenant] = []
    owners = {("token", metrics_token): "GRAPHMEM_METRICS_TOKEN"}
    delimiter = ","
    for number, line in _lines_of(file):
        try:
            if not columns:
                delimiter = max(",;\t", key=line.count)  # Spreadsheets save any of them.
                columns = _columns_of(_cells_of(line, delimiter))
                continue
            tenants.append(_tenant_of(_row_of(_cells_of(line, delimiter), columns), file.parent, common))
            for claim in _claims_of(tenants[-1]):
                if claim in owners:
                    raise _LineError(f"its {claim[0]} is also that of {owners[claim]}. Give it its own.")
                owners[claim] = f"line {number}"
        except _LineError as error:
            raise _refusal(f"{file}, line {number}: {error}") from None
    if not tenants:
        raise _refusal(f"{file} names no tenant. It needs the header {_HEADER} and a line for each.")
    return tenants


def _refusal(message: str) -> InvalidInputError:
    return InvalidInputError(message, field="tenants")


def _lines_of(file: Path) -> Iterator[tuple[int, str]]:
    """The lines that are neither empty nor comments, with their numbers."""
    try:
        with file.open("rb") as opened:
            data = opened.read(_MOST_BYTES + 1)
    except OSError as error:
        raise _refusal(f"The file of tenants, {file}, cannot be read: {error.strerror}.") from None
    if len(data) > _MOST_BYTES:
        raise _refusal(f"{file} is past the limit of {_MOST_BYTES // 2**20} MiB for a file of tenants.")
    for number, raw in enumerate(data.splitlines(), 1):
        try:
            line = raw.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise _refusal(f"{file}, line {number}: it is not in UTF-8. Save the file as UTF-8.") from None
        if re.match(r'[\s,;"]*+[^#]', line):
            yield number, line


def _cells_of(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line.rstrip()], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        raise _LineError("it is no line of CSV. Check its quotation marks.") from None
    return [cell.strip() for cell in cells]


def _columns_of(header: list[str]) -> list[str]:
    columns = [re.sub(r"[ -]", "_", cell.lower()) for cell in header]
    if "tenant" not in columns:
        raise _LineError(f"the file must start with a header, such as {_HEADER}. Start a comment with #.")
    for place, column in enumerate(columns):
        if column and column not in _COLUMNS:
            raise _LineError(f"column {place + 1} of the header is none of {', '.join(_COLUMNS)}.")
        if column and column in columns[:place]:
            raise _LineError(f"the header has {column} twice.")
    return columns


def _row_of(cells: list[str], columns: list[str]) -> dict[str, str]:
    row = dict.fromkeys(_COLUMNS, "")
    for place, cell in enumerate(cells):
        if place < len(columns) and columns[place]:
            row[columns[place]] = cell
        elif cell:
            raise _LineError(f"cell {place + 1} has no column in the header.")
    return row


def _tenant_of(row: dict[str, str], folder: Path, common: MemoryConfig) -> Tenant:
    if not _NAME.fullmatch(row["tenant"]):
        raise _LineError(
            "tenant must be an ASCII letter or digit, and up to 63 letters, digits and _.- after it."
        )
    tokens, read_tokens = (_tokens_in(row, column) for column in ("token", "read_token"))
    if not tokens and not read_tokens:
        raise _LineError("it needs a token or a read_token.")
    if any(token in row[shown] for token in tokens + read_tokens for shown in ("tenant", "db")):
        raise _LineError("its tenant or its db has one of its tokens, which the log would then show.")
    if bool(row["db"]) == bool(row["arango_database"]):
        raise _LineError("it needs either a db, which is a file, or an arango_database.")
    store = _in_file(row["db"], folder, common) if row["db"] else _in_database(row["arango_database"], common)
    return Tenant(name=row["tenant"], store=store, tokens=tokens, read_tokens=read_tokens)


def _tokens_in(row: dict[str, str], column: str) -> tuple[str, ...]:
    tokens = tuple(row[column].split())
    if not all(map(_TOKEN.fullmatch, tokens)):
        raise _LineError(
            f"a {column} must have 16 to 512 ASCII letters, digits and ._~+/=-. "
            "`openssl rand -hex 32` makes one."
        )
    return tokens


def _in_file(db: str, folder: Path, common: MemoryConfig) -> MemoryConfig:
    if db == ":memory:" or "://" in db or not db.isprintable():
        raise _LineError("db must be the path of a file.")
    try:
        path = (folder / Path(db).expanduser()).resolve()
        if path.is_dir() or not path.parent.is_dir():
            raise _LineError("db must be a file in a folder that exists. Paths start at this file's folder.")
        if _SIDE_FILE.search(path.name.lower()):
            raise _LineError("db ends like a file that a store keeps beside its own. End it in .db.")
        return replace(common, path=path, arango=None)
    except (OSError, RuntimeError, InvalidInputError):
        raise _LineError("db is no path that can be reached. Check its length, links and rights.") from None


def _in_database(database: str, common: MemoryConfig) -> MemoryConfig:
    if common.arango is None:
        raise _LineError("an arango_database needs --arango-url, or GRAPHMEM_ARANGO_URL.")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", database):
        raise _LineError("arango_database must be a letter and up to 63 letters, digits, _ or -.")
    return replace(common, arango=replace(common.arango, database=database))


def _claims_of(tenant: Tenant) -> Iterator[tuple[str, str]]:
    """The values that no other tenant may share. Some file systems ignore the case of letters."""
    yield "name", tenant.name.casefold()
    yield from (("token", token) for token in tenant.tokens + tenant.read_tokens)
    if tenant.store.arango:
        yield "arango_database", tenant.store.arango.database.casefold()
        return
    path = Path(str(tenant.store.path))
    folder = path.parent.stat()  # Links and mounts give one folder or file several names.
    yield "db", f"{folder.st_dev} {folder.st_ino} {unicodedata.normalize('NFC', path.name).casefold()}"
    if path.exists():
        yield "db", f"{path.stat().st_dev} {path.stat().st_ino}"
