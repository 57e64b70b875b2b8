"""The verb `serve`, which starts the HTTP server."""

from dataclasses import replace
from typing import Annotated

import typer

from graphmem import checks
from graphmem.cli.options import flag
from graphmem.cli.stores import Store
from graphmem.cli.terminal import note
from graphmem.errors import InvalidInputError
from graphmem.extras import needing

Host = Annotated[
    str | None,
    typer.Option(
        "--host", metavar="HOST", help="The address to listen on. Default: GRAPHMEM_HOST, or 127.0.0.1."
    ),
]
Port = Annotated[
    int | None,
    typer.Option(
        "--port", metavar="PORT", help="The port, or 0 for a free one. Default: GRAPHMEM_PORT, or 8000."
    ),
]
Workers = Annotated[
    int | None,
    typer.Option("--workers", metavar="N", help="The number of processes. Default: GRAPHMEM_WORKERS, or 1."),
]
Tenants = Annotated[
    str | None,
    typer.Option(
        "--tenants",
        metavar="FILE",
        help="A CSV file with the columns tenant, token, read_token, and db or arango_database. Each token "
        "reaches only its tenant's store. Default: GRAPHMEM_TENANTS.",
    ),
]
AllowNoToken = Annotated[
    bool, flag("--allow-no-token", help="Listen beyond loopback although GRAPHMEM_TOKEN is not set.")
]


def serve(
    host: Host = None,
    port: Port = None,
    workers: Workers = None,
    allow_no_token: AllowNoToken = False,
    tenants: Tenants = None,
    *,
    store: Store,
) -> None:
    """Serve GraphQL, MCP and the explorer, and receive OpenTelemetry traces.

    With GRAPHMEM_TOKEN set, callers must send it as a bearer token. GRAPHMEM_READ_TOKEN can only query.
    """
    from graphmem.server.config import ServerConfig

    if tenants is not None:  # An unset variable in a script must not start a server with no tokens.
        checks.name("--tenants", tenants)
    config = ServerConfig.from_env(
        host=host, port=port, workers=workers, tenants=tenants, allow_no_token=allow_no_token or None
    )

    with needing("server", "graphmem serve"):
        from graphmem.server.http.runner import open_memory, serve_memory, serve_tenants
        from graphmem.server.tenants import read_tenants

    common = store.config()
    if not config.analysis_interval or config.workers > 1:  # Else several would analyse the same policy.
        common = replace(common, auto_analyze=False)
    if not config.tenants:
        with open_memory(common) as memory:
            serve_memory(memory, config, _announce)
    elif store.db is None and store.arango_database is None:
        serve_tenants(read_tenants(config.tenants, common, config.metrics_token), config, _announce)
    else:
        raise InvalidInputError(
            "With --tenants, that file names the stores. Leave out --db and --arango-database."
        )


def _announce(url: str) -> None:
    note(f"Serving {url}/graphql, and the explorer at {url}/")
