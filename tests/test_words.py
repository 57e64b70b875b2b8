"""One word for one thing: a word that docs/glossary.md has replaced stays out of all that users read.

The texts that go into an agent's prompt are not checked, since they were measured as they are.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "graphmem"

_THINGS = "run|turn|state|task|request|chat|error|point"
RETIRED = {
    # "Like runs" is ours, and "looks like chats" is English: the word before tells which.
    rf"(?:^|[.:|] |\b(?:\d+|an?|the|no|of|in|on|by|how|its|and|from|among|what|that) )like (?:{_THINGS})s?": (
        "similar"
    ),
    "likeness": "similarity",
    "precedents": "what similar runs did, or `precedents` in code font for the model",
    "votes?|voters?|ballots?": "a weighted mean over the similar states",
    "plain model": "exact-state model",
    "plain values?(?! iteration)": "unadjusted values",
    "plain steps": "a planner's steps",
    "mend(?:s|ed|ing)?": "fix",
    "deeds?": "action",
    "askers?": "caller",
    "imitation": "the ArangoDB stand-in",
    "late rewards?": "final reward",
    "decision domains?": "policy",
    "the chooser": "the analysis",
    "hold-out": "holdout",
}


def retired_in(text: str) -> list[str]:
    """Each retired word in a text, with its replacement. Code, quotes and links' targets do not count."""
    text = re.sub(r"^ *(`{3,}).*?^ *\1|<!--.*?-->", " ", text, flags=re.DOTALL | re.MULTILINE)
    paragraphs = (" ".join(each.split()) for each in re.split(r"\n\s*\n", text))
    return [
        f"{found[0].strip()!r}: write {better}"
        for each in paragraphs
        for prose in [re.sub(r'`[^`]*`|"[^"]*"|“[^”]*”|\]\([^)]*\)', "…", each)]
        for word, better in RETIRED.items()
        for found in re.finditer(rf"(?:\b|(?=\W))(?:{word})\b", prose, re.IGNORECASE)
    ]


def python_texts(source: str, *, with_docstrings: bool) -> Iterator[str]:
    """The strings of several words in a module, with or without the docstrings of its public names."""
    tree = ast.parse(source)
    docstrings = {
        node.body[0].value: with_docstrings and not getattr(node, "name", "_").startswith("_")
        for node in ast.walk(tree)
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
        and ast.get_docstring(node)
    }
    for node in ast.walk(tree):
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str) and " " in node.value
        if is_text and docstrings.get(node, True):
            yield node.value


def explorer_texts(source: str) -> Iterator[str]:
    """The strings of several words in a script, without the expressions inside them."""
    for match in re.finditer(r'"([^"\n]*)"|`([^`\n]*)`', source):
        text = match[1] or match[2] or ""
        yield from re.findall(r'"([^"]* [^"]*)"', text)
        if " " in (text := re.sub(r"\$\{[^}]*\}", "0", text)):
            yield text


def in_python(*patterns: str, with_docstrings: bool = True) -> Iterator[tuple[Path, str]]:
    for path in (path for pattern in patterns for path in PACKAGE.glob(pattern)):
        for text in python_texts(path.read_text("utf-8"), with_docstrings=with_docstrings):
            yield path, text


def manual() -> Iterator[tuple[Path, str]]:
    for path in [ROOT / "README.md", ROOT / "slim/README.md", *ROOT.glob("docs/**/*.md")]:
        yield path, path.read_text("utf-8")


def python_api() -> Iterator[tuple[Path, str]]:
    return in_python("api/*.py", "records/*.py", "client/*.py", "integrations/*.py", "config.py", "errors.py")


def command_line_and_mcp() -> Iterator[tuple[Path, str]]:
    return in_python("cli/*.py", "mcp/*.py")


def reports_and_analyses() -> Iterator[tuple[Path, str]]:
    return in_python("report/*.py", "analysis/*.py", with_docstrings=False)


def graphql_schema() -> Iterator[tuple[Path, str]]:
    path = ROOT / "schema/schema.graphql"
    for description in re.findall(r'"""(.*?)"""', path.read_text("utf-8"), re.DOTALL):
        yield path, description


def explorer() -> Iterator[tuple[Path, str]]:
    web = PACKAGE / "server/web"
    for path in [*web.glob("*.js"), *web.glob("query/*.js")]:
        for text in explorer_texts(path.read_text("utf-8")):
            yield path, text
    for path in web.glob("**/*.html"):
        yield path, path.read_text("utf-8").replace('"', " ")


@pytest.mark.parametrize(
    "surface", [manual, python_api, command_line_and_mcp, reports_and_analyses, graphql_schema, explorer]
)
def test_no_retired_word_is_in_what_users_read(surface):
    texts = list(surface())
    assert len(texts) > 20
    found = [f"{path.relative_to(ROOT)}: {each}" for path, text in texts for each in retired_in(text)]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    "text",
    ["Like runs ended well.", "It worked in 9 like\nruns.", "after a like error", "It mends the call."],
)
def test_a_retired_word_is_found(text):
    assert len(retired_in(text)) == 1


@pytest.mark.parametrize(
    "text",
    [
        "It looks like chats, which we recommend.",
        'The advice says "9 of 10 like runs".',
        "The `precedents` model is [here](learning.md#precedents).",
        "```text\nIt worked in 9 like runs.\n\nMend it.\n```",
    ],
)
def test_plain_english_quotes_and_code_are_let_through(text):
    assert retired_in(text) == []
