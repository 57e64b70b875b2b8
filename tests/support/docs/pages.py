"""The manual's pages, and their code blocks with the comments that mark them."""

import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[3]
GENERATED = ROOT / "docs" / "reference" / "generated"
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "slim" / "README.md",
    *sorted((ROOT / "docs").rglob("*.md")),
]
# The examples in the generated pages are the package's doctests, which pytest runs where they are written.
WRITTEN = [page for page in PAGES if GENERATED not in page.parents]

SHELLS = ("sh", "console")
EXAMPLES = ("python", "graphql", *SHELLS)

_SETUP = re.compile(r"<!--\s*setup( python)?\b:?(.*?)-->", re.DOTALL)
_MARK = re.compile(r"<!--\s*(not run|not output|file|fails|variables)\b:?(.*?)-->", re.DOTALL)


@dataclass
class Block:
    language: str
    code: str
    line: int
    marks: dict[str, str] = field(default_factory=dict)
    shown: str | None = None
    """What the page says that the block prints."""

    @property
    def runs(self):
        return self.language in EXAMPLES and not self.marks.keys() & {"not run", "file"}

    def commands(self):
        """The block as scripts, each with the output that is shown for it, or `None`."""
        if self.language != "console":
            return [(self.code, self.shown)]
        found = re.findall(r"^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", self.code, re.MULTILINE)
        assert found, f"The console block in line {self.line} has no line that starts with `$ `."
        return [(command, shown or None) for command, shown in found]


def name_of(page):
    return page.relative_to(ROOT).as_posix().removeprefix("docs/")


@cache
def tokens_of(text):
    return MarkdownIt().enable("table").parse(text)


def inline_tokens(text):
    return [child for token in tokens_of(text) for child in token.children or ()]


def blocks_of(text):
    """The fenced blocks and the hidden set-up, in order. An example has the output that follows it."""
    blocks, marks, example = [], {}, None
    for token in tokens_of(text):
        if token.type == "html_block":
            marks |= {name: value.strip() for name, value in _MARK.findall(token.content)}
            for in_python, code in _SETUP.findall(token.content):
                blocks.append(Block("python" if in_python else "sh", code.strip() + "\n", token.map[0] + 1))
                example = None
            continue
        if token.type == "fence":
            block = Block(token.info.strip(), token.content, token.map[0] + 1, marks)
            if example and _is_output(block, example):
                example.shown = block.code
            blocks.append(block)
            example = block if block.runs else None
        elif token.type == "heading_open":
            example = None
        marks = {}
    return blocks


def _is_output(block, example):
    language = {"graphql": "json", "console": None}.get(example.language, "text")
    return block.language == language and not block.marks
