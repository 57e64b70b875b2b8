"""A question is compared with the latest turns, and with the older ones that have its rarest words."""

import random

import numpy as np
import pytest

from graphmem import AgentMemory, MemoryConfig, Step
from graphmem.chats.reader import read_chat
from graphmem.models.chats import postings, turns
from graphmem.models.chats.situation import Situation
from graphmem.models.chats.turns import TurnIndex
from graphmem.records.question import Question
from graphmem.replica.narrowing import narrowed
from graphmem.replica.stored_log import StoredLog
from tests.support.chats import call, record_all, reply, result, user
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of

RARE = [user("Please check my zeppelin"), call("inflate"), result("helium is low"), call("refill"), result()]
EARLY = [user("Please check my order"), call("fax"), result("sent"), reply()]
WORDS = [
    "order",
    "lamp",
    "desk",
    "chair",
    "parcel",
    "late",
    "broken",
    "paid",
    "open",
    "not",
    "cancel",
    "never",
]


def usual(seed):
    draw = random.Random(seed)
    chat = [user("Please check my order " + " ".join(draw.sample(WORDS, 3)))]
    for _ in range(2):
        said = " ".join(draw.sample(WORDS, 3))
        chat += [call(draw.choice(["find", "track"])), result(said, is_error=draw.random() < 0.3)]
    return [*chat, reply(f"Is it {draw.choice(WORDS)}?"), user("yes"), reply()]


@pytest.fixture(autouse=True)
def few_rows_are_the_latest(monkeypatch):
    monkeypatch.setattr(turns, "LATEST_ROWS", 40)
    monkeypatch.setattr(turns, "_STEP", 8)
    monkeypatch.setattr(turns, "_OLDER_TEXTS", 3)
    monkeypatch.setattr(postings, "_RAREST_ENTRIES", 12)


@pytest.fixture(scope="module")
def mem():
    with AgentMemory(MemoryConfig(path=":memory:"), WordEmbedder()) as mem:
        for chat, context in ((RARE, None), (EARLY, {"team": "post", "project": "post"})):
            mem.policy().record_chat(chat, episode=chat[0]["content"], reward=1, context=context)
        mem.policy().record_steps([Step("the tray is empty", "fill", 1, context={"project": "post"})])
        record_all(mem.policy(), [(usual(seed), 1) for seed in range(40)])
        yield mem


def log_of(mem):
    return StoredLog(core_of(mem), core_of(mem).snapshot("default"))


def searched_rows(likeness):
    return likeness.searched.rows(np.arange(len(likeness.totals)))


def situation(chat):
    return Situation.of_chat(read_chat(chat))


@pytest.mark.parametrize(
    ("asked", "row", "action"),
    [
        ([user("Please check my zeppelin today")], 0, "inflate"),
        ([user("Hello"), call("inflate"), result("the helium is low")], 1, "refill"),
    ],
)
def test_an_old_turn_is_found_by_the_rare_words_of_its_message_or_result(policy, mem, asked, row, action):
    searched = log_of(mem).chats().likeness(situation(asked)).searched
    assert row in searched.older and len(searched.older) < searched.start / 2
    assert max(policy.rank_actions(messages=asked), key=lambda each: each.similarity).action == action


def test_the_searched_rows_have_the_figures_of_the_exact_search(mem):
    log = log_of(mem)
    every = np.arange(size := len(log.chats().ratings.turns))
    chats = [RARE, *map(usual, (0, 1, 2, 39, 100, 101))]
    for asked in (situation(chat[:end]) for chat in chats for end in (1, 3, 5, 7)):
        with log.index(TurnIndex) as index:
            bounded, exact = index.likeness(asked, size), index.likeness(asked, size, of_all=True)
        rows = searched_rows(bounded)
        assert set(every[-40:]) <= set(rows) and len(set(rows)) == len(rows) < size == len(exact.totals)
        assert bounded.totals.tolist() == exact.totals[rows].tolist()
        assert bounded.searched.of(every).tolist() == rows.tolist()
        for figure in ("total", "user", "seen"):
            assert getattr(bounded, figure)(every).tolist() == getattr(exact, figure)(every).tolist()


def test_a_turn_that_leaves_the_latest_rows_is_still_found():
    with AgentMemory(MemoryConfig(path=":memory:"), WordEmbedder()) as mem:
        record_all(policy := mem.policy(), [*((usual(seed), 1) for seed in range(15)), (RARE, 1)])
        assert 0 < log_of(mem).chats().likeness(situation(RARE[:1])).searched.start <= 60
        record_all(policy, [(usual(seed), 1) for seed in range(15)], first=16)
        assert 60 in log_of(mem).chats().likeness(situation(RARE[:1])).searched.older


@pytest.mark.parametrize("selecting", [{"where": {"team": "post"}}, {"context": {"project": "post"}}])
def test_a_selection_searches_all_rows(mem, selecting):
    asked = situation(usual(39)[:1])
    assert 2 not in searched_rows(log_of(mem).chats().likeness(asked))
    chats = narrowed(log_of(mem), Question(asked.user, **selecting)).chats()
    assert searched_rows(chats.likeness(asked)).tolist() == list(range(len(chats.ratings.turns)))


class Synonyms(WordEmbedder):
    def embed_batch(self, texts):
        return super().embed_batch([text.replace("airship", "zeppelin") for text in texts])


@pytest.mark.parametrize("valid", [None, ["inflate"]])
def test_an_old_turn_that_shares_no_word_is_found_by_the_embedder(valid):
    with AgentMemory(MemoryConfig(path=":memory:"), Synonyms()) as mem:
        old = [user("zeppelin"), call("inflate")]
        record_all(mem.policy(), [(old, 1), *((usual(seed), 1) for seed in range(15))])
        asked = [user("inflate airship")]
        assert 0 not in searched_rows(log_of(mem).chats().likeness(situation(asked)))
        assert mem.policy().best_action(messages=asked, valid_actions=valid).action == "inflate"
