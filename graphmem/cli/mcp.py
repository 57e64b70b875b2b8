"""The verb `mcp`, which serves the memory's tools over standard input and output."""

from contextlib import suppress
from typing import Annotated

import typer

from graphmem.cli.options import PolicyName
from graphmem.cli.stores import StoreOrServer
from graphmem.cli.terminal import note
from graphmem.errors import StoreUnavailableError
from graphmem.extras import needing
from graphmem.signals import Stopped
from graphmem.threads import in_background

ExperiencePolicy = Annotated[
    str,
    typer.Option(
        "--experience-policy",
        metavar="NAME",
        envvar="GRAPHMEM_EXPERIENCE_POLICY",
        help="The policy that holds lessons.",
    ),
]


def mcp(
    policy: PolicyName = "default",
    experience_policy: ExperiencePolicy = "experience",
    *,
    store: StoreOrServer,
) -> None:
    """Serve a store to an MCP client over standard input and output. With --url, it uses a server's."""
    from graphmem import RemoteMemory

    with needing("mcp", "graphmem mcp"):
        from graphmem.mcp.server import build_server

    with store.reach() as memory:
        try:
            may_write = not isinstance(memory, RemoteMemory) or memory.may_write()
        except StoreUnavailableError as error:
            # A client starts this once, so it must outlast a server that is down for now.
            note(f"Warning: {error}")
            may_write = True
        server = build_server(memory, policy, experience_policy, may_write=may_write)
        with suppress(Stopped):  # It is how a client ends its server.
            # The SDK cannot be stopped while it waits for a line, and a daemon thread need not be.
            in_background(lambda: server.run("stdio"), "graphmem-mcp").result()
