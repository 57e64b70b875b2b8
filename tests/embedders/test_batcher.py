import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from graphmem.embedders import batcher as batching


class Gated:
    """Its first call waits to be let go. A text's vector is its length."""

    def __init__(self):
        self.calls, self.started, self.go = [], threading.Event(), threading.Event()

    def __call__(self, texts):
        self.calls.append(texts)
        if texts == ["first"]:
            self.started.set()
            assert self.go.wait(30)
        if "bad" in texts:
            raise ValueError("bad")
        return np.array([[len(text)] for text in texts], np.float32)


@pytest.fixture
def ask_meanwhile(monkeypatch):
    monkeypatch.setattr(batching, "_PATIENCE", 30)

    def ask(*requests):
        embed = Gated()
        batcher = batching.Batcher(embed)
        with ThreadPoolExecutor(len(requests) + 1) as pool:
            pool.submit(batcher, ["first"])
            embed.started.wait(30)
            answers, deadline = [pool.submit(batcher, texts) for texts in requests], time.monotonic() + 30
            while len(batcher._waiting) < len(requests) and time.monotonic() < deadline:
                time.sleep(0.001)
            embed.go.set()
        return answers, embed.calls

    return ask


def test_those_who_come_during_a_call_share_the_next_and_get_their_own_vectors(ask_meanwhile):
    answers, calls = ask_meanwhile(["a"], ["bb", "ccc"], ["dddd"])
    assert [answer.result().tolist() for answer in answers] == [[[1]], [[2], [3]], [[4]]]
    assert len(calls) == 2


def test_a_text_that_fails_fails_only_its_own_caller(ask_meanwhile):
    (good, bad), _ = ask_meanwhile(["a"], ["bad"])
    assert good.result().tolist() == [[1]] and isinstance(bad.exception(), ValueError)


@pytest.mark.parametrize("text", ["short", "long" * 500])
def test_a_call_that_hangs_holds_nobody_up_for_long(text):
    embed = Gated()
    batcher = batching.Batcher(embed)
    with ThreadPoolExecutor(1) as pool:
        hanging = pool.submit(batcher, ["first"])
        embed.started.wait(30)
        assert batcher([text]).tolist() == [[len(text)]] and not hanging.done()
        embed.go.set()
