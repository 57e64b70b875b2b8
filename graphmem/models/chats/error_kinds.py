"""Kinds of errors. Those that differ only in names and numbers are of one kind."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

from graphmem.chats.parts import Result
from graphmem.chats.results import is_error

# What is quoted, unless it is a message in JSON; and a word with a digit, or the mark of a path or an id.
_PARTICULAR = re.compile(
    r"""(?<!\w)['"`‘][^\s'"`’]{0,200}['"`’] | (?<![\w:])(?<!['"]:\ )['"‘]\w[^'"’]{0,80}['"’](?!\w)
    | [^\s,:;()\[\]{}]* (?:\d|[/\\@]|\w[_.]\w) [^\s,:;()\[\]{}]*""",
    re.VERBOSE,
)
_WORD = re.compile(r"[^\W_]+|#")
_MOST_WORDS = 16
# So many errors that differ in one word alone show that word to be a name.
_VARIANTS = 3

Template = tuple[str, ...]


def telling_lines(text: str) -> list[str]:
    """An error's lines, from the first that says what went wrong."""
    lines = [
        line.strip() for line in text.splitlines() if line.strip() and not line.startswith("Traceback (")
    ]
    return lines[next((at for at, line in enumerate(lines) if is_error(Result(line))), 0) :] or [""]


def template(text: str) -> Template:
    """The words of an error's first telling line, with "#" for each name, path or number.

    >>> " ".join(template("cat: '/tmp/a.txt': No such file (errno 2)"))
    'cat # no such file errno #'
    """
    found = _WORD.findall(_PARTICULAR.sub(" # ", telling_lines(text)[0][:300]).lower())
    return tuple(word for word, _ in groupby(word.removesuffix("s") for word in found))[:_MOST_WORDS]


def kinds(errors: Sequence[tuple[str, Template]]) -> list[int]:
    """For each pair of a tool and a template, the place of the first pair of its kind."""
    alike = defaultdict(list)
    for place, (tool, words) in enumerate(errors):
        for blanked in _with_a_blank(words):
            alike[tool, blanked].append(place)
    kind, taken = list(range(len(errors))), set[int]()
    for places in sorted(alike.values(), key=len, reverse=True):
        if len(free := [place for place in places if place not in taken]) >= _VARIANTS:
            taken.update(free)
            for place in free:
                kind[place] = free[0]
    return kind


def _with_a_blank(words: Template) -> Iterable[Template]:
    return ((*words[:at], "", *words[at + 1 :]) for at in range(len(words) if len(words) > 3 else 0))
