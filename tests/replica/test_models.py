"""The replica keeps every index in step with the store."""

import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from graphmem import AgentMemory, MemoryConfig, Step, StoreUnavailableError
from graphmem.chats.reader import read_chat
from graphmem.models.chats.features import run_of
from graphmem.models.chats.situation import Situation
from graphmem.models.index import SavedIndex
from graphmem.models.word_usage import WordSample
from graphmem.replica import replica
from graphmem.replica.revision import Revision
from graphmem.replica.stored_log import StoredLog
from graphmem.store.documents import Batch
from tests.support.chats import CAREFUL, HASTY, REFUND, call, record_all, reply, result, user
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of


class Lengths(SavedIndex):
    """All that a new index takes: this one has the number of steps in each episode."""

    name = "lengths"

    def __init__(self):
        self.steps, self.updated = np.zeros(100, np.int64), []

    def update(self, rows, changed):
        for episode in changed.episodes:
            self.steps[episode] = np.count_nonzero(rows.live & (rows.steps.episode == episode))
        self.updated.append(len(changed.episodes))

    @property
    def nbytes(self):
        return 10**6

    def dump(self):
        return {"steps": self.steps}

    def load(self, parts):
        self.steps = parts["steps"]


def log_of(mem):
    return StoredLog(core_of(mem), core_of(mem).snapshot("default"))


def lengths(mem):
    """The steps in each episode that has some, and how many episodes each update was told of."""
    with (log := log_of(mem)).index(Lengths) as index:
        counted = zip(log.names.episodes.items, index.steps.tolist(), strict=False)
        return {episode: steps for episode, steps in counted if steps}, index.updated


def walk(mem, episode, steps):
    mem.policy().record_steps(Step(f"{episode} {step}", "go", episode=episode) for step in range(steps))


def edit(mem, episode, *, delete=slice(0), move=slice(0), to=None):
    """Delete or move some of an episode's steps, in a write that is no erasure."""
    store = core_of(mem).store
    nodes = store.nodes_of_episodes("default", [episode])
    moved = [replace(node, episode=to, version=node.version + 1) for node in nodes[move]]
    store.commit(Batch(policy="default", base=store.head("default"), deletes=nodes[delete], updates=moved))


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """Opens a store in which every policy has a snapshot file."""
    monkeypatch.setattr(replica, "SNAPSHOT_FROM", 1)
    return lambda: AgentMemory(MemoryConfig(path=tmp_path / "a.db"), WordEmbedder())


def test_a_new_index_is_built_told_of_each_change_and_weighed(mem, policy):
    walk(mem, "a", 3), walk(mem, "b", 2), walk(mem, "c", 1)
    assert lengths(mem) == lengths(mem) == ({"a": 3, "b": 2, "c": 1}, [3])
    assert mem.cache_info().bytes > 10**6
    walk(mem, "b", 2)
    assert lengths(mem) == ({"a": 3, "b": 4, "c": 1}, [3, 1])
    edit(mem, "b", move=slice(2, None), to="d")
    edit(mem, "d", move=slice(None), to="e")
    assert lengths(mem) == ({"a": 3, "b": 2, "c": 1, "e": 2}, [3, 1, 2])
    policy.episode("a").delete()
    assert lengths(mem) == ({"b": 2, "c": 1, "e": 2}, [3, 1, 2, 1])


def test_a_new_index_is_saved_also_by_a_process_that_never_uses_it(opened, monkeypatch):
    with opened() as mem:
        walk(mem, "a", 3), walk(mem, "b", 2), walk(mem, "c", 1)
        lengths(mem)
    monkeypatch.setattr(replica, "SNAPSHOT_LAG", 1)
    with opened() as mem:
        edit(mem, "a", delete=slice(2, None))
        log_of(mem)
    with opened() as mem:
        assert core_of(mem).store.saved_table("default").head == core_of(mem).store.head("default")
        edit(mem, "b", move=slice(None), to="d")
        assert lengths(mem) == ({"a": 2, "c": 1, "d": 2}, [3])
        assert log_of(mem).names.dead_rows == 1


@pytest.mark.parametrize(
    ("error", "updated"), [(StoreUnavailableError("down"), [2, 1]), (KeyboardInterrupt(), [2])]
)
def test_a_failed_update_is_repeated_and_an_interrupted_one_starts_anew(mem, monkeypatch, error, updated):
    def fail(*_):
        raise error

    walk(mem, "a", 1), walk(mem, "b", 1), lengths(mem), walk(mem, "b", 1)
    with monkeypatch.context() as patched, pytest.raises(type(error)):
        patched.setattr(Lengths, "update", fail)
        lengths(mem)
    assert lengths(mem) == ({"a": 1, "b": 2}, updated)


def test_an_episode_whose_end_moves_to_another_is_no_longer_finished(mem, policy):
    policy.configure(finished_only=True)
    policy.record_steps(
        [Step("hall", "north", episode="a"), Step("vault", "open", 1, episode="a", terminated=True)]
    )
    assert policy.best_action("hall").action == "north"
    edit(mem, "a", move=slice(1, None), to="b")
    assert policy.best_action("hall") is None


def view_of_chats(mem):
    """What each of the chats' indexes has, in terms that hold in any process."""
    log = log_of(mem)
    chats, names = log.chats(), log.names.episodes.items
    likeness = [
        chats.likeness(Situation.of_chat(read_chat(asked))).totals[chats.ratings.turns].round(9).tolist()
        for asked in ([REFUND], CAREFUL[:3], CAREFUL[:5], HASTY)
    ]
    runs = {
        names[n]: run.tokens.tolist() for n, run in chats.nearest_runs(run_of(read_chat(HASTY)), 99).items()
    }
    traits = {
        name: column.tolist() for name, column in vars(log.snapshot.models.traits(chats.revision)).items()
    }
    with log.index(WordSample) as sample:
        words = [len(sample.usages.speakers_of(word)) for word in ("lamp", "paid", "voucher")]
    return likeness, runs, traits, words


@pytest.mark.parametrize("seed", range(3))
def test_the_chats_indexes_follow_moves_and_edits_as_if_they_were_built_anew(config, mem, policy, seed):
    draw = random.Random(seed)
    record_all(policy, [(CAREFUL + HASTY, 1), (HASTY + CAREFUL, 0)] * 4)
    for round in range(8):
        view_of_chats(mem)
        episode, at = f"chat-{round}", draw.randrange(4)
        part = draw.choice([slice(at, None), slice(at, at + 1)])
        edit(mem, episode, **draw.choice([{"delete": part}, {"move": part, "to": f"{episode} before"}]))
        policy.record_chat(CAREFUL[: 2 + round], episode="growing", reward=draw.choice([None, 1]))
        with AgentMemory(config, WordEmbedder()) as other:
            assert view_of_chats(mem) == view_of_chats(other)


def test_a_stored_turn_is_wholly_like_the_chat_that_led_to_it(mem, policy):
    chat = [
        *CAREFUL,
        user("And the desk?"),
        call("find_order"),
        result("Error: down"),
        call("wait"),
        result(),
        reply(),
    ]
    for end in range(1, len(chat) + 1):
        policy.advise(chat[:end], episode="one")
    chats, whole = log_of(mem).chats(), read_chat(chat)
    for turn, row in enumerate(np.flatnonzero(chats.ratings.turns)):
        assert chats.likeness(Situation.of_chat(whole.before(turn))).total(row) == pytest.approx(1)
    assert turn == len(whole.turns) - 1


def test_advice_reads_only_a_few_turns_of_a_long_chat(policy, monkeypatch):
    long = [REFUND, *(message for n in range(150) for message in (call("read", page=n), result(f"page {n}")))]
    record_all(policy, [(long, 1), (HASTY, 0)])
    (
        policy.advise(long[:-2], episode="open"),
        policy.advise([REFUND], episode="short"),
        policy.explain(messages=long),
    )
    read, nodes = [], Revision.nodes
    monkeypatch.setattr(Revision, "nodes", lambda *given: read.extend(found := nodes(*given)) or found)
    monkeypatch.delattr(Revision, "chats")
    for ask in (
        lambda: policy.advise(long, episode="open"),
        lambda: policy.advise([REFUND], episode="another"),
        lambda: policy.explain(messages=long[:101]),
    ):
        read.clear()
        assert "read" in ask() and len(read) < 30
    assert read


@pytest.mark.slow
def test_a_planner_never_loads_the_chats_indexes(tmp_path):
    program = f"""if True:
        import sys
        from graphmem import AgentMemory, MemoryConfig, Step
        from tests.support.embedders import WordEmbedder
        with AgentMemory(MemoryConfig(path={str(tmp_path / "a.db")!r}), WordEmbedder()) as mem:
            mem.policy().record_steps([Step("hall", "north", 1)])
            assert mem.policy().best_action("hall")
        print(*sys.modules)"""
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "graphmem.replica.models" in loaded
    assert not {"graphmem.models.chats.turns", "graphmem.models.archive", "scipy"} & set(loaded)
