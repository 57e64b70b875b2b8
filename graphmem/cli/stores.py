"""The options that name a verb's store or server, and the memory that they open. It imports no numpy."""

import difflib
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphmem import checks
from graphmem.cli.terminal import note, occasional_progress
from graphmem.config import DEFAULT_PATH, ArangoConfig, MemoryConfig, read_variables
from graphmem.errors import InvalidInputError, NotFoundError
from graphmem.workplace import current_project, own_folder

if TYPE_CHECKING:
    from graphmem import AgentMemory, RemoteMemory

_STORE = "Store"

Url = Annotated[
    str | None,
    typer.Option(
        "--url",
        metavar="URL",
        help="A running `graphmem serve` to use instead of a store. Default: GRAPHMEM_URL. The token comes "
        "from GRAPHMEM_TOKEN.",
        rich_help_panel=_STORE,
    ),
]
# MemoryConfig.from_env reads these four variables, so that a flag beats the other store's variable too.
Db = Annotated[
    str | None,
    typer.Option(
        "--db",
        metavar="PATH",
        help="The SQLite file. Default: GRAPHMEM_DB, or ./graphmem.db, or the store that `init` set up.",
        rich_help_panel=_STORE,
    ),
]
ArangoUrl = Annotated[
    str | None,
    typer.Option(
        "--arango-url",
        metavar="URL",
        help="An ArangoDB server instead of a file. Default: GRAPHMEM_ARANGO_URL. The login comes from "
        "GRAPHMEM_ARANGO_USERNAME and GRAPHMEM_ARANGO_PASSWORD.",
        rich_help_panel=_STORE,
    ),
]
ArangoDatabase = Annotated[
    str | None,
    typer.Option(
        "--arango-database",
        metavar="NAME",
        help="The database on that server. Default: GRAPHMEM_ARANGO_DATABASE, or graphmem.",
        rich_help_panel=_STORE,
    ),
]
EmbeddingModel = Annotated[
    str | None,
    typer.Option(
        "--embedding-model",
        metavar="MODEL",
        help="A sentence-transformers model's name or folder. Default: GRAPHMEM_EMBEDDING_MODEL, or "
        "all-MiniLM-L6-v2.",
        rich_help_panel=_STORE,
    ),
]


@dataclass(frozen=True, kw_only=True)
class Location:
    """The options that say where a store is. Any option beats any variable."""

    db: Db = None
    arango_url: ArangoUrl = None
    arango_database: ArangoDatabase = None

    def config(self, *, create: bool = True) -> MemoryConfig:
        """The `GRAPHMEM_*` variables, with the options on top. A verb that reads passes `create=False`."""
        overrides = self._overrides()
        if store := self.hooks_store():
            note(f"Using the hooks' store, {checks.quoted(str(store))}.")
            overrides |= {"path": store}
        elif not create and self._is_unnamed and (own_folder() / "projects").exists():
            note("For this project's coding sessions, run `graphmem init` here first.")
        return MemoryConfig.from_env(**overrides, **({} if create else {"create": False}))

    def hooks_store(self) -> Path | None:
        """The store that `init` has set up for this project, unless another is named or lies here."""
        if not self._is_unnamed:
            return None
        from graphmem.hooks import places

        return places.store_of(current_project())

    @property
    def _is_unnamed(self) -> bool:
        options = (self.db, self.arango_url, self.arango_database, getattr(self, "url", None))
        variables = map(os.environ.get, ("GRAPHMEM_DB", "GRAPHMEM_ARANGO_URL", "GRAPHMEM_URL"))
        return set(options) == {None} and not any(variables) and not Path(DEFAULT_PATH).exists()

    @contextmanager
    def open(self, *, create: bool = True) -> Iterator["AgentMemory"]:
        """Open the memory on that store for a `with` block, with a bar for any upgrade or late vectors."""
        from graphmem.api.memory import AgentMemory

        config = self.config(create=create)
        with occasional_progress() as progress, AgentMemory(config, progress=progress) as memory:
            yield memory

    def _overrides(self) -> dict[str, Any]:
        arango = {"url": self.arango_url, "database": self.arango_database}
        arango = {setting: value for setting, value in arango.items() if value is not None}
        if self.db is not None:
            if arango:
                raise InvalidInputError("Give either --db or the --arango options, not both.")
            return {"path": self.db}
        if arango and self.arango_url is None and not os.environ.get("GRAPHMEM_ARANGO_URL"):
            raise InvalidInputError("--arango-database needs --arango-url, or GRAPHMEM_ARANGO_URL.")
        return {"arango": ArangoConfig.from_env(**arango)} if arango else {}


@dataclass(frozen=True, kw_only=True)
class Store(Location):
    """The options that name a store and its embedding model."""

    embedding_model: EmbeddingModel = None

    def _overrides(self) -> dict[str, Any]:
        model = {} if self.embedding_model is None else {"embedding_model": self.embedding_model}
        return super()._overrides() | model


@dataclass(frozen=True, kw_only=True)
class _Server:
    url: Url = None


@dataclass(frozen=True, kw_only=True)
class StoreOrServer(Store, _Server):
    """The options that name a store, or a running server in its place."""

    def reach(self, *, create: bool = True) -> "AbstractContextManager[AgentMemory | RemoteMemory]":
        """The server's memory if one is named, and else the store's, for a `with` block."""
        from graphmem import connect

        has_store = (self.db, self.arango_url, self.arango_database) != (None, None, None)
        if self.url is None and (has_store or not os.environ.get("GRAPHMEM_URL")):
            return self.open(create=create)
        if has_store or self.embedding_model is not None:
            raise InvalidInputError(
                "A server has its own store and model: give those options or a URL, not both."
            )
        other = next(filter(os.environ.get, ("GRAPHMEM_DB", "GRAPHMEM_ARANGO_URL")), None)
        if self.url is None and other:
            raise InvalidInputError(f"Set either GRAPHMEM_URL or {other}, not both.")
        return connect(self.url, **read_variables("GRAPHMEM_", {"timeout": float}))


def require_policy(memory: "AgentMemory | RemoteMemory", policy: str) -> None:
    """Raise `NotFoundError` with the likeliest names unless the policy exists. To Python it is empty."""
    stored = memory.policies()
    if policy not in stored:
        likeliest = difflib.get_close_matches(policy, stored, n=10, cutoff=0)
        hint = f"Give --policy one of: {', '.join(map(checks.quoted, likeliest))}."
        raise NotFoundError(
            f"This store has no policy {checks.quoted(policy)}. "
            + (hint if stored else "It is empty: fill it with `graphmem import FILE`."),
            field="policy",
        )
