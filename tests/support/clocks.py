"""A clock for `pacing` that moves only when a test or a rest moves it."""

import threading
import time

from graphmem import pacing


class FakeClock:
    """Each reading moves it on by `tick`. It notes the `naps`, and calls each of `on_nap` after one."""

    def __init__(self, monkeypatch, tick=0):
        self.now, self.tick, self.naps, self.on_nap = 100.0, tick, [], []
        monkeypatch.setattr(pacing, "time", self)
        monkeypatch.setattr(pacing, "_latest", pacing._Question(0, None))

    def monotonic(self):
        self.now += self.tick
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        self.naps.append(seconds)
        for each in self.on_nap:
            each()

    def keep_asking(self):
        """Have another thread ask a question now, and during each nap."""
        self.on_nap.append(lambda: in_another_thread(pacing.note_question))
        self.on_nap[-1]()


def in_another_thread(work):
    (thread := threading.Thread(target=work)).start()
    thread.join()


def wait_until(is_so):
    deadline = time.monotonic() + 30
    while not is_so():
        assert time.monotonic() < deadline, "It never came about."
        time.sleep(0.001)
