"""Follows a page as a reader would. Its examples share a folder, a shell and a Python namespace."""

import contextlib
import io
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from huggingface_hub.constants import HF_HOME, HF_HUB_CACHE

from tests.support.docs.guard.sitecustomize import guards
from tests.support.docs.pages import ROOT, SHELLS, blocks_of

_HERE = Path(__file__).parent
# Only these are on the path, so that an example cannot install or download anything.
_BASIC = (
    "awk basename bash cat chmod cp cut date diff dirname env find grep gzip head ls mkdir mktemp mv rm "
    "sed sh sleep sort tail tee touch tr wc xargs"
)
_OPTIONAL = "curl git jq openssl"
_PATIENCE = 300


def follow(text, name, scratch):
    """Run a page's Python and shell examples in order, and compare their output with what it shows."""
    with _reader(scratch) as reader:
        for block in blocks_of(text):
            if "file" in block.marks:
                reader.save(block.marks["file"], block.code)
            elif block.runs and block.language != "graphql":
                for code, shown in block.commands():
                    _check(reader, block, code, shown, f"{name}:{block.line}")


def shows(shown, printed):
    """Whether they are the same, but for `...`, white space and the rules of tables."""
    shown, printed = (" ".join(text.replace("─", "").split()) for text in (shown, printed))
    parts = re.split(r" ?\.\.\.(?!\.) ?", shown)
    return re.fullmatch(".*".join(map(re.escape, parts)), printed) is not None


def _check(reader, block, code, shown, place):
    if "-m benchmarks" in code:
        pytest.fail(f"{place} would run a benchmark. Mark it as not run.", pytrace=False)
    run = reader.shell if block.language in SHELLS else reader.python
    printed, problem = run(code, place, fails="fails" in block.marks)
    if reader.refused.exists():
        problem = f"reached beyond its own server: {reader.refused.read_text().strip()}"
    elif not problem and shown is not None and not shows(shown, printed):
        problem = "does not print what the page shows"
    if problem:
        pytest.fail(f"{place} {problem}.\n\n{code}\nIt printed:\n\n{printed}", pytrace=False)


class _Reader:
    def __init__(self, scratch, port, stack):
        self.refused = scratch / "refused"
        self._scratch, self._port, self._stack = scratch, port, stack
        self._namespace, self._bash = {"__name__": "__main__"}, None

    def save(self, name, content):
        path = Path(name).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self._on_our_port(content))
        if content.startswith("#!"):
            path.chmod(0o755)

    def python(self, code, place, fails):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            try:
                exec(compile(self._on_our_port(code), place, "exec"), self._namespace)
            except Exception as error:
                if not fails:
                    raise
                return self._as_shown(f"{output.getvalue()}{type(error).__name__}: {error}"), None
        return self._as_shown(output.getvalue()), "did not fail" if fails else None

    def shell(self, code, place, fails):
        for tool in _OPTIONAL.split():
            if re.search(rf"\b{tool} ", code) and not shutil.which(tool):
                pytest.skip(f"{place} needs {tool}.")
        bash = self._bash = self._bash or self._stack.enter_context(_bash())
        script = self._scratch / "example.sh"
        script.write_text(self._on_our_port(f"if {{\n{code}}}; then false; fi\n" if fails else code))
        print(script, file=bash.stdin, flush=True)
        ended = select.select([bash.stdout], [], [], _PATIENCE)[0] and bash.stdout.readline()
        printed = self._as_shown((self._scratch / "output").read_text())
        if not ended:
            return printed, "did not fail" if fails else "failed, or did not end"
        # Later Python blocks see what the shell has exported, and its folder.
        variables = (self._scratch / "environment").read_text().split("\0")[:-1]
        os.environ.clear()
        os.environ.update(each.split("=", 1) for each in variables)
        os.chdir(os.environ["PWD"])
        return printed, None

    def _on_our_port(self, code):
        return re.sub(r"(127\.0\.0\.1:|localhost:|--port |_PORT=)8000\b", rf"\g<1>{self._port}", code)

    def _as_shown(self, printed):
        return printed.replace(f":{self._port}", ":8000").replace(str(self._scratch / "home"), "/home/you")


@contextlib.contextmanager
def _reader(scratch):
    scratch = scratch.resolve()
    home, tools, port = scratch / "home", scratch / "bin", _free_port()
    shutil.copytree(ROOT / "examples", home / "project" / "examples")
    (home / ".curlrc").write_text(f'silent\nshow-error\nconnect-to = "::127.0.0.1:{port}"\n')
    (home / ".gitconfig").write_text("[user]\nname = you\nemail = you@example.com\n")
    _link_tools(tools)
    environment = {
        "HOME": home,
        "PATH": tools,
        "LANG": "C.UTF-8",
        "LOGNAME": "you",
        "TMPDIR": scratch,
        "REPO": ROOT,
        "GRAPHMEM_PORT": port,
        "GIT_ALLOW_PROTOCOL": "file",
        "HF_HOME": HF_HOME,
        "HF_HUB_CACHE": HF_HUB_CACHE,
        "OMP_NUM_THREADS": 1,
        "PYTHONPATH": _HERE / "guard",
        "DOCS_PORT": port,
        "DOCS_REFUSED": scratch / "refused",
        "DOCS_SCRATCH": scratch,
    }
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, {k: str(v) for k, v in environment.items()}, True))
        stack.enter_context(contextlib.chdir(home / "project"))
        for replacement in guards():
            stack.enter_context(mock.patch.object(*replacement))
        yield _Reader(scratch, port, stack)


def _link_tools(folder):
    folder.mkdir()
    for tool in f"{_BASIC} {_OPTIONAL}".split():
        if found := shutil.which(tool):
            (folder / tool).symlink_to(found)
    (folder / "graphmem").symlink_to(Path(sys.executable).with_name("graphmem"))
    # Through a link, Python would not find its virtual environment.
    (folder / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (folder / "python").chmod(0o755)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def _bash():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["bash", _HERE / "shell.sh"], start_new_session=True, **pipes) as bash:
        try:
            yield bash
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):  # It may have ended.
                os.killpg(bash.pid, signal.SIGKILL)
