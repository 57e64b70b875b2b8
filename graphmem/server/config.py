"""The server's settings. Each one has a `GRAPHMEM_*` variable, which `from_env` reads."""

import ipaddress
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from graphmem import checks
from graphmem.config import parse_flag, read_variables
from graphmem.errors import InvalidInputError

KIB, MIB = 2**10, 2**20


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _parse_list(value: str) -> tuple[str, ...]:
    return tuple(value.replace(",", " ").split())


@dataclass(frozen=True, kw_only=True)
class ServerConfig:
    """The server's settings, as docs/reference/operations.md describes them. Limits hold for each worker."""

    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1

    token: str = field(default="", repr=False)
    read_token: str = field(default="", repr=False)
    tenants: str = ""
    metrics_token: str = field(default="", repr=False)
    allow_no_token: bool = False
    allowed_hosts: tuple[str, ...] = ()
    allowed_origins: tuple[str, ...] = ()

    analysis_interval: float = 60.0
    body_timeout: float = 60.0
    shutdown_timeout: float = 60.0
    idle_timeout: float = 300.0
    log_requests: bool = True

    max_request_bytes: int = 16 * MIB
    max_request_values: int = 2_000_000
    max_trace_bytes: int = 256 * MIB
    max_spans: int = 50_000
    max_text_bytes: int = 256 * KIB
    max_batch: int = 10_000
    max_json_depth: int = 64
    max_query_length: int = MIB
    max_query_tokens: int = 50_000
    max_query_depth: int = 32
    max_query_fields: int = 2_000
    max_aliases: int = 100
    max_page_size: int = 1_000
    max_top_k: int = 1_000
    max_horizon: int = 10_000
    max_depth: int = 1_000
    max_steps: int = 1_000
    max_result_nodes: int = 50_000
    max_result_bytes: int = 64 * MIB
    max_requests: int = 128

    def __post_init__(self) -> None:
        checks.name("host", self.host)
        if checks.count("port", self.port) > 65535:
            raise checks.invalid("port", "at most 65535", self.port)
        for setting in ("workers", *(each.name for each in fields(self) if each.name.startswith("max_"))):
            checks.count(setting, getattr(self, setting), 1)
        checks.number("analysis_interval", self.analysis_interval, 0, 1e8)
        for setting in ("body_timeout", "shutdown_timeout", "idle_timeout"):
            checks.number(setting, getattr(self, setting), 0.001, 86400)
        for host in self.allowed_hosts:
            if not re.fullmatch(r"[A-Za-z0-9_.-]+", host):
                raise checks.invalid("allowed_hosts", "names with no port, such as memory.example.com", host)
        for origin in self.allowed_origins:
            if not re.fullmatch(r"https?://[][a-z0-9_.:-]+", origin):
                raise checks.invalid("allowed_origins", "origins such as https://app.example.com", origin)
        self._check_tokens()

    @property
    def has_token(self) -> bool:
        return bool(self.token or self.read_token or self.tenants)

    def _check_tokens(self) -> None:
        """Raise `InvalidInputError` for tokens that cannot be used. No message quotes a token."""
        for setting in ("token", "read_token", "metrics_token"):
            if not re.fullmatch(r"[!-~]*", getattr(self, setting)):
                raise InvalidInputError(
                    f"GRAPHMEM_{setting.upper()} must be ASCII, without spaces.", field=setting
                )
        if self.token and self.token == self.read_token:
            raise InvalidInputError(
                "GRAPHMEM_READ_TOKEN must differ from GRAPHMEM_TOKEN.", field="read_token"
            )
        if self.tenants and (self.token or self.read_token):
            raise InvalidInputError(
                "With --tenants, the tokens are in that file. Unset GRAPHMEM_TOKEN and GRAPHMEM_READ_TOKEN.",
                field="tenants",
            )
        if self.metrics_token and not self.tenants:
            raise InvalidInputError(
                "GRAPHMEM_METRICS_TOKEN needs --tenants. Else, use GRAPHMEM_READ_TOKEN for /metrics.",
                field="metrics_token",
            )
        if not (self.has_token or self.allow_no_token or is_loopback(self.host)):
            raise InvalidInputError(
                f"On {checks.quoted(self.host)}, other machines could read and change this memory. "
                "Set GRAPHMEM_TOKEN, or pass --allow-no-token if that is meant.",
                field="host",
            )

    @classmethod
    def from_env(cls, **overrides: Any) -> "ServerConfig":
        """The settings in `GRAPHMEM_*`, with those `overrides` that are not `None` on top."""
        parsers: dict[type, Callable[[str], object]] = {
            # A secret that was read from a file often ends in a new line.
            str: lambda value: value.strip() or value,
            int: int,
            float: float,
            bool: parse_flag,
            tuple: _parse_list,
        }
        given = {setting: value for setting, value in overrides.items() if value is not None}
        wanted = {each.name: parsers[type(each.default)] for each in fields(cls) if each.name not in given}
        return cls(**read_variables("GRAPHMEM_", wanted) | given)
