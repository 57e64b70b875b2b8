"""What a call does, where its tool's name says nothing: a shell is known by the command that it runs."""

import re

from graphmem.chats.parts import Call

_COMMAND_FIELDS = ("command", "cmd", "commands", "script", "sql")
_FENCE = re.compile(r"```(?:\w*\n)?|^#!.*|^\s*#.*", re.MULTILINE)
_SEPARATOR = re.compile(r"&&|\|\||[;|\n]")
_PROGRAM = re.compile(r"[A-Za-z][\w.-]{0,29}")
_WRAPPERS = ("sudo", "env", "time", "nohup", "exec", "bash", "sh", "zsh", "npx")
_PRELUDES = ("cd", "export", "source", "set")
_WITH_VERBS = (
    "git",
    "npm",
    "yarn",
    "pnpm",
    "pip",
    "uv",
    "cargo",
    "go",
    "docker",
    "kubectl",
    "apt",
    "apt-get",
    "gh",
)


def command_of(call: Call, *, is_only_tool: bool = False) -> str | None:
    """A tool that does nearly everything may have any name for its one text."""
    given = call.arguments if isinstance(call.arguments, dict) else {"": call.arguments}
    found = next((given[name] for name in _COMMAND_FIELDS if name in given), None)
    if found is None and is_only_tool:
        found = max((value for value in given.values() if isinstance(value, str)), key=len, default=None)
    if isinstance(found, list) and all(isinstance(word, str) for word in found):
        found = " ".join(found)
    return _FENCE.sub("", found).strip() or None if isinstance(found, str) else None


def program_of(command: str) -> str | None:
    """
    >>> program_of("cd app && CI=1 sudo /usr/bin/git status -s | head"), program_of("python -m pytest -x")
    ('git status', 'pytest')
    """
    programs = []
    for simple in _SEPARATOR.split(command[:2000]):
        words = [word.strip("\"'()$").rpartition("/")[2] for word in simple.split() if "=" not in word]
        words = [word for word in words if word and word not in _WRAPPERS]
        if words[:1] and words[0].startswith("python") and words[1:2] == ["-m"]:
            words = words[2:]
        words = [word for word in words if not word.startswith("-")]
        if words and _PROGRAM.fullmatch(words[0]):
            has_verb = words[0] in _WITH_VERBS and words[1:] and re.fullmatch(r"[a-z-]{1,20}", words[1])
            programs.append(" ".join(words[: 2 if has_verb else 1]))
    return next(
        (program for program in programs if program not in _PRELUDES), programs[0] if programs else None
    )
