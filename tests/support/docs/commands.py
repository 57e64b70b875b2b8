"""Checks that a command line names a real command and real options, without running it."""

import argparse
import os
import re
import runpy
import shlex
import warnings
from functools import cache
from unittest import mock

import typer

from graphmem.cli import app
from tests.support.docs.pages import ROOT

# A command starts a line or follows an operator, perhaps after variables or `docker compose exec`.
_START = r"(?:^|[|;&(]|\bexec (?:-\S+ )*\w+ )\s*(?:\w+=\S*\s+)*(?:\S*/)?"
_GRAPHMEM = re.compile(rf"{_START}(?:python3? -m )?graphmem +(?=[a-z-])(.*?)(?=$|[|;&)] *\S*graphmem )", re.M)
_BENCHMARK = re.compile(r"python3? -m (benchmarks[\w.]*\w)(.*)")


def mistakes_of_verbs(script):
    root = _command_line()
    for line in _GRAPHMEM.findall(_joined(script)):
        words = _words(line)
        command = root if words[0].startswith("-") else root.commands.get(words[0])
        if command is None:
            yield f"graphmem has no command {words[0]}"
            continue
        known = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        yield from (f"graphmem {words[0]} has no {flag}" for flag in _flags(words) - known - {"--help", "-h"})


def mistakes_of_benchmarks(script):
    for module, line in _BENCHMARK.findall(_joined(script)):
        if (known := _options_of(module)) is None:
            yield f"{module} is no command"
        else:
            yield from (f"{module} has no {flag}" for flag in _flags(_words(line)) - known)


def _joined(script):
    return script.replace("\\\n", " ")


def _words(line):
    """The words up to the command's end. A quote that does not close on this line ends it too."""
    lexer, words = shlex.shlex(re.sub(r"\$\([^)]*\)", "X", line), posix=True, punctuation_chars=True), []
    lexer.whitespace_split = True
    try:
        for word in lexer:
            if word and word[0] in "|;&)":
                break
            words.append(word)
    except ValueError:
        pass
    return words


def _flags(words):
    return {word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)}


@cache
def _command_line():
    return typer.main.get_command(app)


class _Parsed(Exception):
    pass


@cache
def _options_of(module):
    """The module's options, from a run that stops where it parses them. `None` if it is no command."""

    def stop(parser, *arguments):
        raise _Parsed(set(parser._option_string_actions))

    path = ROOT.joinpath(*module.split("."))
    path = path / "__main__.py" if path.is_dir() else path.with_suffix(".py")
    source = path.read_text() if path.exists() else ""
    if ".parse_args(" not in source:  # Nothing would stop it from running whole.
        return set() if "__main__" in path.name + source else None
    with (
        mock.patch.object(argparse.ArgumentParser, "parse_known_args", stop),
        mock.patch.dict(os.environ),
        warnings.catch_warnings(action="ignore", category=RuntimeWarning),  # If a test has imported it.
    ):
        try:
            runpy.run_module(module, run_name="__main__")
        except _Parsed as parsed:
            return parsed.args[0]
    return None
