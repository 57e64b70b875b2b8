"""The generated pages of the reference. `make reference` writes them."""

from pathlib import Path

from tools.reference import cli, graphql, mcp, python

FOLDER = Path(__file__).parents[2] / "docs" / "reference" / "generated"

_NOTICE = "<!-- `make reference` generates this page from the code. Do not edit it. -->"


def pages() -> dict[str, str]:
    """Each page's text, by the name of its file."""
    paragraphs = {
        "python.md": python.calls(),
        "records.md": python.records(),
        "client.md": python.client(),
        "adapters.md": python.adapters(),
        "graphql.md": graphql.page(),
        "cli.md": cli.page(),
        "mcp.md": mcp.page(),
    }
    # MkDocs finds a page's title only if nothing comes before it.
    return {
        name: "\n\n".join([title, _NOTICE, *filter(None, rest)]) + "\n"
        for name, (title, *rest) in paragraphs.items()
    }
