"""Settings. Each one has a `GRAPHMEM_*` variable, which `from_env` reads."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from graphmem import checks
from graphmem.errors import InvalidInputError

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_PATH = "graphmem.db"


def read_variables(prefix: str, parsers: Mapping[str, Callable[[str], object]]) -> dict[str, Any]:
    """The settings that the environment gives, each from the variable `prefix` + its name in capitals."""
    settings = {}
    for setting, parse in parsers.items():
        variable = prefix + setting.upper()
        if value := os.environ.get(variable):
            try:
                settings[setting] = parse(value)
            except ValueError:
                raise InvalidInputError(
                    f"{variable} cannot be {checks.quoted(value)}.", field=variable
                ) from None
    return settings


def parse_flag(value: str) -> bool:
    return ["0", "1", "false", "true", "no", "yes", "off", "on"].index(value.strip().lower()) % 2 == 1


def _check_path(setting: str, path: object) -> None:
    checked = os.fspath(path) if isinstance(path, os.PathLike) else path
    if isinstance(checked, str) and re.match(r"\w+://", checked):
        raise InvalidInputError(f"{setting} must name a file, not a URL.", field=setting)
    checks.name(setting, checked)


def is_server_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_host = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(has_host) and url.isprintable() and not re.search(r"[ ?#]", url)


def _server_url(url: str) -> str:
    """Check an ArangoDB URL, and give it without a final slash.

    No error quotes the URL, since a mistyped one may hold a password.
    """
    if "@" in url:
        raise InvalidInputError(
            "url must hold no login. Give it as username and password, or in GRAPHMEM_ARANGO_USERNAME and "
            "GRAPHMEM_ARANGO_PASSWORD.",
            field="url",
        )
    if not is_server_url(url) or re.search(r"/_db(/|$)", url):
        raise InvalidInputError(
            "url must be a server's address, such as http://127.0.0.1:8529, or several with commas between "
            "them. The database's name is a setting of its own.",
            field="url",
        )
    return url.rstrip("/")


@dataclass(frozen=True, kw_only=True)
class ArangoConfig:
    """The address of an ArangoDB server, and the login for it.

    `from_env` reads each setting from a variable, such as `GRAPHMEM_ARANGO_URL` for `url`. The last three
    settings apply only when graphmem creates a database on a cluster.

    Attributes:
        url: The server's address, or the addresses of several coordinators with commas between them.
        username: The name to log in with.
        password: The password to log in with.
        database: The name of the database.
        ca_file: A file with the certificates to trust for https.
        replication_factor: How many copies of the data the cluster keeps. `None` is the server's default.
        write_concern: How many copies must be in sync for a write. `None` is the server's default.
        one_shard: Whether the database is a OneShard database. Without that, a cluster's writes are not
            atomic.
    """

    url: str = "http://127.0.0.1:8529"
    username: str = "root"
    password: str = field(default="", repr=False)
    database: str = "graphmem"
    ca_file: str | os.PathLike[str] | None = None
    replication_factor: int | None = None
    write_concern: int | None = None
    one_shard: bool = True

    def __post_init__(self) -> None:
        for secret in ("url", "password"):
            try:
                checks.string(secret, getattr(self, secret))
            except InvalidInputError:
                raise InvalidInputError(
                    f"{secret} must be a string of valid Unicode.", field=secret
                ) from None
        urls = [_server_url(url.strip()) for url in self.url.split(",")]
        object.__setattr__(self, "url", ",".join(urls))
        if ":" in checks.name("username", self.username):
            raise InvalidInputError("username must hold no colon.", field="username")
        if not re.fullmatch(r"_system|[A-Za-z][A-Za-z0-9_-]{0,63}", checks.string("database", self.database)):
            raise checks.invalid("database", "a letter and up to 63 letters, digits, _ or -", self.database)
        if self.ca_file is not None:
            _check_path("ca_file", self.ca_file)
            if not all(url.lower().startswith("https:") for url in urls):
                raise InvalidInputError("ca_file needs a url that starts with https://.", field="ca_file")
        for setting in ("replication_factor", "write_concern"):
            if (copies := getattr(self, setting)) is not None:
                object.__setattr__(self, setting, checks.count(setting, copies, 1))
        if self.replication_factor and (self.write_concern or 1) > self.replication_factor:
            raise checks.invalid("write_concern", "at most replication_factor", self.write_concern)
        checks.flag("one_shard", self.one_shard)

    @classmethod
    def from_env(cls, **overrides: Any) -> "ArangoConfig":
        """Read the settings from the `GRAPHMEM_ARANGO_*` variables. `overrides` take precedence."""
        parsers: dict[str, Callable[[str], object]] = {
            **dict.fromkeys(("url", "username", "password", "database", "ca_file"), str),
            **dict.fromkeys(("replication_factor", "write_concern"), int),
            "one_shard": parse_flag,
        }
        return cls(**read_variables("GRAPHMEM_ARANGO_", parsers) | overrides)


@dataclass(frozen=True, kw_only=True)
class MemoryConfig:
    """The store and the embedder that a memory uses.

    Give either `path` or `arango`. With neither, the store is `./graphmem.db`. `from_env` reads each setting
    from the variable that is named with it below.

    Attributes:
        path: The SQLite file. ":memory:" gives a temporary store. (`GRAPHMEM_DB`)
        arango: An ArangoDB server to use instead of a file. (`GRAPHMEM_ARANGO_*`)
        embedding_model: Any sentence-transformers model, by name or folder. (`GRAPHMEM_EMBEDDING_MODEL`)
        create: Whether to create the store if it does not exist. (`GRAPHMEM_CREATE`)
        timeout: How many seconds a call waits for a busy or slow store, or for a writer's answer.
            (`GRAPHMEM_TIMEOUT`)
        cache_mb: The megabytes of RAM for cached policies. Their vectors may take as much again. The policy
            in use is always kept. (`GRAPHMEM_CACHE_MB`)
        auto_analyze: Whether a question starts an analysis that is due. (`GRAPHMEM_AUTO_ANALYZE`)
    """

    path: str | os.PathLike[str] | None = None
    arango: ArangoConfig | None = None
    embedding_model: str = DEFAULT_MODEL
    create: bool = True
    timeout: float = 30.0
    cache_mb: int = 1024
    auto_analyze: bool = True

    def __post_init__(self) -> None:
        if self.path is not None:
            _check_path("path", self.path)
        if self.arango is not None:
            if not isinstance(self.arango, ArangoConfig):  # Not quoted: it may hold a password.
                raise InvalidInputError("arango must be an ArangoConfig.", field="arango")
            if self.path is not None:
                raise InvalidInputError("Give either path or arango, not both.", field="path")
        checks.text("embedding_model", self.embedding_model)
        checks.flag("create", self.create)
        checks.number("timeout", self.timeout, 0.001, 86400)
        checks.count("cache_mb", self.cache_mb)
        checks.flag("auto_analyze", self.auto_analyze)

    @classmethod
    def from_env(cls, **overrides: Any) -> "MemoryConfig":
        """Read the settings from the `GRAPHMEM_*` variables. `overrides` take precedence."""
        parsers: dict[str, Callable[[str], object]] = {
            "embedding_model": str,
            "create": parse_flag,
            "timeout": float,
            "cache_mb": int,
            "auto_analyze": parse_flag,
        }
        settings = read_variables("GRAPHMEM_", parsers)
        if not overrides.keys() & {"path", "arango"}:
            path, url = os.environ.get("GRAPHMEM_DB"), os.environ.get("GRAPHMEM_ARANGO_URL")
            if path and url:
                raise InvalidInputError("Set either GRAPHMEM_DB or GRAPHMEM_ARANGO_URL, not both.")
            settings |= {"arango": ArangoConfig.from_env()} if url else {"path": path or None}
        return cls(**settings | overrides)


def store_file(config: MemoryConfig) -> Path:
    """The absolute path of the embedded store's file."""
    return Path(config.path or DEFAULT_PATH).expanduser().absolute()
