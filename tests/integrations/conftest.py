from types import SimpleNamespace

import pytest

from graphmem import connect
from graphmem.chats.marks import marked
from graphmem.chats.reader import read_chat
from tests.support.chats import CAREFUL, HASTY, store
from tests.support.stores import fresh_config


@pytest.fixture
def config(tmp_path):
    """An adapter sees no store."""
    with fresh_config("sqlite", tmp_path) as config:
        yield config


@pytest.fixture
def policy(policy):
    store(policy, *[(CAREFUL, 1), (HASTY, 0)] * 2)
    return policy


@pytest.fixture
def remote(mem, policy, serve):
    with connect(serve(mem)) as remote:
        yield remote.policy()


class Counting:
    """A policy whose advice is never empty and never the same, and which keeps the last chat's actions."""

    def __init__(self):
        self.given, self.actions = 0, []

    def advise(self, messages, **options):
        self.given += 1
        return marked(f"Tip {self.given}.")

    def record_chat(self, messages, **options):
        self.actions = [turn.action for turn in read_chat(messages).turns]
        return SimpleNamespace(id="")


@pytest.fixture
def counting():
    return Counting()
