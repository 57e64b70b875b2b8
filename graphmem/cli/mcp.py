"""`graphmem mcp`."""

from typing import Annotated

import typer

from graphmem.cli.options import ArangoDatabase, ArangoUrl, Db, EmbeddingModel, PolicyName, open_memory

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
    db: Db = None,
    arango_url: ArangoUrl = None,
    arango_database: ArangoDatabase = None,
    embedding_model: EmbeddingModel = None,
) -> None:
    """Serve the memory to an MCP client, over standard input and output."""
    from graphmem.mcp.server import build_server

    with open_memory(db, arango_url, arango_database, embedding_model) as memory:
        build_server(memory, policy, experience_policy).run("stdio")
