"""The pieces of Markdown that the pages share. They look the same on GitHub and in the site."""

import re
from collections.abc import Iterable, Iterator, Mapping


def anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def fenced(language: str, code: str) -> str:
    return f"```{language}\n{code}\n```"


def typed(kind: str, links: Mapping[str, str]) -> str:
    """A type as code. It links to the first name in it that has a place in `links`."""
    known = [links[name] for name in re.findall(r"\w+", kind) if name in links]
    return f"[`{kind}`]({known[0]})" if known else f"`{kind}`"


def item(name: str, facts: Iterable[str | None], description: str | None) -> str:
    """One line of a list of arguments or fields. A table would be too narrow for its description."""
    known = ", ".join(filter(None, facts))
    text = " ".join((description or "").split())
    return f"- `{name}`" + (f" ({known})" if known else "") + (f": {text}" if text else "")


def listed(title: str, items: Iterable[str]) -> Iterator[str]:
    if lines := "\n".join(items):
        yield f"**{title}**"
        yield lines
