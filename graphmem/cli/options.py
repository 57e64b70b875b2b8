"""The options that verbs share, and the memory that they name. Nothing here imports numpy."""

import difflib
import functools
import json
import os
import re
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphmem import checks
from graphmem.config import ArangoConfig, MemoryConfig, read_variables
from graphmem.errors import InvalidInputError, NotFoundError

if TYPE_CHECKING:
    from graphmem import AgentMemory, RemoteMemory

_STORE = "Store"
_UNITS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}

# typer's help would put <bool> after a flag, as if it took a value.
flag = functools.partial(typer.Option, metavar="")

Url = Annotated[
    str | None,
    typer.Option(
        "--url",
        metavar="URL",
        help="A running `graphmem serve`, in place of a store. Else GRAPHMEM_URL. The token comes from "
        "GRAPHMEM_TOKEN.",
        rich_help_panel=_STORE,
    ),
]
# MemoryConfig.from_env reads these four variables, so that a flag beats the other store's variable too.
Db = Annotated[
    str | None,
    typer.Option(
        "--db",
        metavar="PATH",
        help="The embedded store's file. Else GRAPHMEM_DB, else ./graphmem.db.",
        rich_help_panel=_STORE,
    ),
]
ArangoUrl = Annotated[
    str | None,
    typer.Option(
        "--arango-url",
        metavar="URL",
        help="An ArangoDB server, in place of a file. Else GRAPHMEM_ARANGO_URL. The login comes from "
        "GRAPHMEM_ARANGO_USERNAME and GRAPHMEM_ARANGO_PASSWORD.",
        rich_help_panel=_STORE,
    ),
]
ArangoDatabase = Annotated[
    str | None,
    typer.Option(
        "--arango-database",
        metavar="NAME",
        help="The database on that server. Else GRAPHMEM_ARANGO_DATABASE, else graphmem.",
        rich_help_panel=_STORE,
    ),
]
EmbeddingModel = Annotated[
    str | None,
    typer.Option(
        "--embedding-model",
        metavar="MODEL",
        help="A sentence-transformers model's name or folder. Else GRAPHMEM_EMBEDDING_MODEL, else "
        "all-MiniLM-L6-v2.",
        rich_help_panel=_STORE,
    ),
]
PolicyName = Annotated[
    str, typer.Option("--policy", metavar="NAME", envvar="GRAPHMEM_POLICY", help="The decision domain.")
]
Json = Annotated[bool, flag("--json", help="Print JSON, with Python's field names.")]


def context_items(context: str | None) -> Any:
    try:
        return None if context is None else json.loads(context)
    except (ValueError, RecursionError):
        raise checks.invalid("--context", 'a JSON object, such as {"repo": "shop"}', context) from None


def moment(option: str, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        if ago := re.fullmatch(r"([0-9]+) ?([hdw])(?: ago)?", text.strip().lower()):
            return datetime.now(UTC) - int(ago[1]) * _UNITS[ago[2]]
        return datetime.fromisoformat(text.strip().replace("/", "-"))
    except (ValueError, OverflowError):
        expected = (
            "a date such as 2026-01-31, a time such as 2026-01-31T09:00, or an age such as 12h, 7d or 4w"
        )
        raise checks.invalid(option, expected, text) from None


def memory_config(
    db: str | None,
    arango_url: str | None,
    arango_database: str | None,
    embedding_model: str | None = None,
    *,
    create: bool = True,
) -> MemoryConfig:
    """The `GRAPHMEM_*` variables, with the flags on top. A reading verb passes `create=False`."""
    overrides: dict[str, Any] = {} if create else {"create": False}
    if embedding_model is not None:
        overrides["embedding_model"] = embedding_model
    arango = {"url": arango_url, "database": arango_database}
    arango = {setting: value for setting, value in arango.items() if value is not None}
    if db is not None:
        if arango:
            raise InvalidInputError("Give either --db or the --arango options, not both.")
        overrides["path"] = db
    elif arango:
        if arango_url is None and not os.environ.get("GRAPHMEM_ARANGO_URL"):
            raise InvalidInputError("--arango-database needs --arango-url, or GRAPHMEM_ARANGO_URL.")
        overrides["arango"] = ArangoConfig.from_env(**arango)
    return MemoryConfig.from_env(**overrides)


def open_memory(
    db: str | None,
    arango_url: str | None,
    arango_database: str | None,
    embedding_model: str | None = None,
    *,
    create: bool = True,
) -> "AgentMemory":
    from graphmem.api.memory import AgentMemory

    return AgentMemory(memory_config(db, arango_url, arango_database, embedding_model, create=create))


def reach_memory(url: str | None, *store: str | None, create: bool = True) -> "AgentMemory | RemoteMemory":
    """A server's memory, or else `open_memory`'s. Any option beats any variable."""
    from graphmem import connect

    db, arango_url, arango_database, embedding_model = store
    has_store = (db, arango_url, arango_database) != (None, None, None)
    if url is None and (has_store or not os.environ.get("GRAPHMEM_URL")):
        return open_memory(db, arango_url, arango_database, embedding_model, create=create)
    if has_store or embedding_model is not None:
        raise InvalidInputError(
            "A server has its own store and model: give those options or a URL, not both."
        )
    if url is None and (other := next(filter(os.environ.get, ("GRAPHMEM_DB", "GRAPHMEM_ARANGO_URL")), None)):
        raise InvalidInputError(f"Set either GRAPHMEM_URL or {other}, not both.")
    return connect(url, **read_variables("GRAPHMEM_", {"timeout": float}))


def require_policy(memory: "AgentMemory | RemoteMemory", policy: str) -> None:
    """To Python, a mistyped policy is an empty one. A person at a terminal should hear of it."""
    stored = memory.policies()
    if policy not in stored:
        likeliest = difflib.get_close_matches(policy, stored, n=10, cutoff=0)
        hint = f"Give --policy one of: {', '.join(map(checks.quoted, likeliest))}."
        raise NotFoundError(
            f"This store has no policy {checks.quoted(policy)}. "
            + (hint if stored else "It is empty: fill it with `graphmem import FILE`."),
            field="policy",
        )
