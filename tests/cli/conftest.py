import io
import json
import os
import re
import sys
from typing import NamedTuple

import pytest

from graphmem.api.upkeep import doctor
from graphmem.cli import main
from graphmem.config import DEFAULT_MODEL
from graphmem.errors import EmbedderError
from graphmem.replica import embedder
from tests.support.embedders import WordEmbedder
from tests.support.stores import environment


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The command line, in an empty folder and with no variables."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if re.match("GRAPHMEM_(?!TEST)", name)]:
        monkeypatch.delenv(name)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as exit:
            main(list(arguments))
        return Result(exit.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def cli(run, config, monkeypatch):
    """The same on each store, with quick models."""

    def load_model(name):
        if name not in (DEFAULT_MODEL, "other"):
            raise EmbedderError(f"{name} could not be loaded.")
        return WordEmbedder(salt=len(name))

    for module in (embedder, doctor):
        monkeypatch.setattr(module, "load_model", load_model)
    for name, value in environment(config).items():
        monkeypatch.setenv(name, value)
    return run
