"""Finds the shell command in a tool call, and the programs in it, since a shell's name tells nothing."""

import re
from collections.abc import Collection, Iterator
from itertools import dropwhile

from graphmem.chats.parts import Call

_COMMAND_FIELDS = ("command", "cmd", "commands", "script", "sql")
_SHELL = re.compile(r"bash|shell|terminal|command|^(?:z?sh|cmd|exec|execute|run)$", re.IGNORECASE)
_FENCE = re.compile(r"```(?:\w*\n)?|^#!.*|^[ \t]*#.*", re.MULTILINE)
_SEPARATOR = re.compile(r"&&|\|\||[;|\n]")
# A folder, or an opening bracket or quote, and their closing ones.
_AROUND_A_NAME = re.compile(r"""^.*[/(\[`]\b|^["']|[)\]`"']+$""")
_PROGRAM = re.compile(r"[A-Za-z][\w.-]{0,29}")
# A longer one with a single dash may have a password joined to it.
_FLAG = re.compile(r"-[A-Za-z]{1,3}|--[a-z][a-z-]{1,20}")
_WRAPPERS = ("sudo", "env", "time", "nohup", "exec", "bash", "sh", "zsh", "npx")
_PRELUDES = ("cd", "export", "source", "set")
_WITH_VERBS = re.compile(r"git|npm|yarn|pnpm|pip3?|uv|cargo|go|docker|kubectl|apt|apt-get|gh")
_SCRIPT = re.compile(r"""^(?:\S*/)?(?:ba|z)?sh -l?c ["']?""")
_TEXT = re.compile(r"""\\.|"(?:\\.|[^"\\])*"?|'[^']*'?|(?<!\S)#.*""")
_OPTION = re.compile(r"(?:-[A-Za-z]{1,3}|--[a-z][a-z-]{1,30})(?![^=])")
_RUN_BY_ANOTHER = re.compile(
    r"(?:\bxargs(?: -[0rt]| -[nIPL] ?\S+)*+| -exec(?:dir)?) ([a-z][\w.-]{0,29})(?!\S)"
)
_FIND = re.compile(r"\bfind ([^|;&]*)")


def command_of(call: Call) -> str | None:
    """The command that a call runs, or `None` if it runs none.

    A shell tool may have it in an argument of any name. In another tool, a `command` of one word only picks a
    mode, and does not count.

    >>> command_of(Call("terminal", {"input": "ls"})), command_of(Call("editor", {"command": "view"}))
    ('ls', None)
    """
    given = call.arguments if isinstance(call.arguments, dict) else {"": call.arguments}
    found, is_shell = (
        next((given[name] for name in _COMMAND_FIELDS if name in given), None),
        _SHELL.search(call.name),
    )
    if found is None and is_shell:
        found = max((value for value in given.values() if isinstance(value, str)), key=len, default=None)
    if isinstance(found, list) and all(isinstance(word, str) for word in found):
        found = " ".join(found)
    return _FENCE.sub("", found).strip() if isinstance(found, str) and (is_shell or " " in found) else None


def program_of(command: str) -> str | None:
    """The first program that a command runs, with its subcommand if it takes one.

    >>> program_of("cd app && CI=1 sudo /usr/bin/git status -s | head"), program_of("python -m pytest -x")
    ('git status', 'pytest')
    """
    first = None
    for program, _ in _programs_in(command):
        if program not in _PRELUDES:
            return program
        first = first or program
    return first


def programs_of(command: str) -> list[tuple[str, list[str]]]:
    """The programs that a command runs, each with its plain flags.

    A program that only prepares, as `cd` does, is left out unless the command has nothing else.

    >>> programs_of("cd app; git push --force origin | tee -a log")
    [('git push', ['--force']), ('tee', ['-a'])]
    """
    programs = list(_programs_in(command))
    return [each for each in programs if each[0] not in _PRELUDES] or programs[:1]


def _programs_in(command: str) -> Iterator[tuple[str, list[str]]]:
    for simple in _SEPARATOR.split(command[:2000]):
        words = [w if w.isalnum() else _AROUND_A_NAME.sub("", w) for w in simple.split() if "=" not in w]
        words = [word for word in words if word and word not in _WRAPPERS]
        if words[:1] and words[0].startswith("python") and words[1:2] == ["-m"]:
            words = words[2:]
        flags, words = list(filter(_FLAG.fullmatch, words)), [w for w in words if not w.startswith("-")]
        if words and _PROGRAM.fullmatch(words[0]):
            has_verb = (
                _WITH_VERBS.fullmatch(words[0]) and words[1:] and re.fullmatch(r"[a-z-]{1,20}", words[1])
            )
            yield " ".join(words[: 2 if has_verb else 1]), flags


def names_in(command: str) -> Iterator[str]:
    """Yield the words of a command that are surely programs or options, and so are safe to quote.

    This is stricter than `programs_of`, which takes some data for programs.

    >>> list(names_in("kubectl -n ann get pods | grep 'a; b' && sudo git push --force-with-lease=main"))
    ['kubectl', '-n', 'grep', 'sudo', 'git', 'push', '--force-with-lease']
    """
    # Later lines may be a file's text or another language.
    line = _TEXT.sub("''", _SCRIPT.sub("", command[:2000].partition("\n")[0]))
    for simple in _SEPARATOR.split(line):
        words = list(dropwhile(lambda word: re.match(r"\w+=", word), simple.split()))
        while words[:1] and words[0] in _WRAPPERS:
            yield words.pop(0)
        program, second, third = (*words, "", "", "")[:3]
        program = program.rpartition("/")[2]
        if _PROGRAM.fullmatch(program) and not program.istitle() and second != "=":
            yield program
            if _WITH_VERBS.fullmatch(program) and re.fullmatch(r"[a-z][a-z-]{0,19}", second):
                yield second
            if program.startswith("python") and second == "-m":
                yield third
        yield from (match[0] for word in words if (match := _OPTION.match(word)))
        yield from _RUN_BY_ANOTHER.findall(simple)
    # Its long options have one dash. For another program, that may be a letter with a value joined to it.
    for arguments in _FIND.findall(line):
        yield from re.findall(r"(?<= )-[a-z]+0?\b", arguments)


def names_any(text: str, actions: Collection[str]) -> bool:
    """Whether the text has one of those actions as a whole word, or as whole words."""
    return any(re.search(rf"(?<![\w-]){re.escape(each)}(?![\w-])", text) for each in actions if each in text)
