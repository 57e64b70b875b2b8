"""Proven lessons as a marked section of a Markdown file that agents read: an `AGENTS.md`, or a `SKILL.md`.

The file is handled as bytes, so that all outside the section stays exactly as it was.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from graphmem import checks
from graphmem.chats.marks import marked
from graphmem.errors import InvalidInputError
from graphmem.records import figures
from graphmem.records.lessons import Lesson
from graphmem.whole_files import write_whole

_SKILL = "skill.md"
_END = b"<!-- /graphmem lessons -->"
_MARK = re.compile(
    rb"^(?:\xef\xbb\xbf)?[ \t]*(<!-- /?graphmem lessons\b[^\r\n]*?-->)[ \t]*\r?$", re.MULTILINE
)
_LONGEST_NAME = 64
# Outside code, these would start markup or an image, or have an agent's program read another file in.
_ACTIVE = re.compile(r"(`[^`]*`)|([<\[`\\]|(?<!\w)@)")


def checked_path(name: str) -> Path:
    if not name.lower().endswith((".md", ".mdc", ".markdown")):  # So a slip overwrites no store.
        raise checks.invalid(
            "--write", "a Markdown file, such as AGENTS.md or .agents/skills/lessons/SKILL.md", name
        )
    return Path(checks.name("--write", name)).expanduser()


def write(path: Path, policy: str, lessons: Sequence[Lesson]) -> bool:
    """Make the policy's section of the file hold those lessons, and tell whether that changed the file."""
    try:
        target = path.resolve()  # An AGENTS.md is often a link.
        old = target.read_bytes() if target.exists() else b""
        new = _with_section(old, path, policy, lessons)
        if new != old:
            if target.name.lower() == _SKILL:
                target.parent.mkdir(parents=True, exist_ok=True)
            write_whole(target, new)
    except OSError as error:
        raise InvalidInputError(f"{checks.quoted(str(path))} cannot be written: {error.strerror}.") from None
    return new != old


def _with_section(old: bytes, path: Path, policy: str, lessons: Sequence[Lesson]) -> bytes:
    if b"\0" in old:
        raise InvalidInputError(f"{checks.quoted(str(path))} is not UTF-8 text, and is left as it was.")
    start = f"<!-- graphmem lessons of {quote(policy, safe='')} -->".encode()
    newline = b"\r\n" if b"\r\n" in old else b"\n"
    section = b"\n".join([start, _body(lessons).encode(), _END]).replace(b"\n", newline)
    if span := _span(old, start, path):
        return old[: span[0]] + section + old[span[1] :]
    if not lessons:
        return old
    if not old.strip() and path.name.lower() == _SKILL:
        old = _front_matter(path, policy).encode().replace(b"\n", newline)
    gap = 0 if not old or old.endswith(2 * newline) else 1 if old.endswith(newline) else 2
    return old + gap * newline + section + newline


def _span(old: bytes, start: bytes, path: Path) -> tuple[int, int] | None:
    """Where the section with that first line lies, if the file has it."""
    marks = list(_MARK.finditer(old))
    own = [at for at, mark in enumerate(marks) if mark[1] == start]
    if len(own) > 1 or (own and [mark[1] for mark in marks[own[0] + 1 : own[0] + 2]] != [_END]):
        raise InvalidInputError(
            f"{checks.quoted(str(path))} must have the line {start.decode()} once, with {_END.decode()} "
            "after it. Fix or remove those lines. The file is left as it was."
        )
    return (marks[own[0]].start(1), marks[own[0] + 1].end(1)) if own else None


def _body(lessons: Sequence[Lesson]) -> str:
    """It is marked as graphmem's own, so that nothing is learned from it when it comes back in a chat."""
    if not lessons:
        return "<!-- None is proven at present. -->"
    lead = "Each has its evidence from past runs. `graphmem lessons --write` replaces this section."
    items = (f"- {_inert(figures.text_of_lesson(lesson))}" for lesson in lessons)
    return marked("\n".join(["", "## Lessons from past runs", "", lead, "", *items, ""]))


def _inert(text: str) -> str:
    """The text on one line, on which it can only be read."""
    line = "".join(char for char in " ".join(text.split()) if char.isprintable())
    return _ACTIVE.sub(lambda found: found[1] or f"\\{found[2]}", line)


def _front_matter(path: Path, policy: str) -> str:
    """A skill must have the name of its folder."""
    name = "-".join(re.findall(r"[a-z0-9]+", path.absolute().parent.name.lower()))[:_LONGEST_NAME].strip("-")
    purpose = (
        f"Lessons that have proven to help in the {policy[:100]} agent's tasks: which tools to call, in "
        "which order, and what to avoid. Use before starting such a task."
    )
    return f"---\nname: {json.dumps(name or 'lessons')}\ndescription: {json.dumps(purpose)}\n---\n"
