"""The ratings and the word sample that are kept up write by write equal those of a new process."""

import random

import numpy as np
import pytest

from graphmem import AgentMemory, Step
from graphmem.models import word_usage
from graphmem.models.word_usage import WordSample
from graphmem.replica.revision import Revision
from graphmem.replica.stored_log import StoredLog
from tests.support.chats import CAREFUL, HASTY, record_all, reply, user
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of

WORDS = ["lamp", "desk", "parcel", "voucher", "invoice", "booking"]


def log_of(mem):
    return StoredLog(core_of(mem), core_of(mem).snapshot("default"))


def ratings_of(mem):
    log = log_of(mem)
    ratings, names = log.chats().ratings, log.names.episodes.items
    figures = [
        getattr(ratings, name) for name in ("of_episodes", "shares", "goodness", "failed", "succeeded")
    ]
    chats = np.unique(ratings.steps.episode[ratings.turns])
    by_chat = {names[n]: [f"{each[n]:.9f}" for each in figures] for n in chats}
    return by_chat, {names[n] for n in ratings.rated}, ratings.scale, round(ratings.usual, 9)


def sample_of(mem):
    with log_of(mem).index(WordSample) as sample:
        return sample.is_whole, [sample.usages.speakers_of(word) for word in WORDS]


def write_at_random(mem, draw, chats, name):
    """`chats` has the messages and the context of those that may go on."""
    policy, word = mem.policy(), draw.choice(WORDS)
    episode = draw.choice(policy.episodes())
    context = draw.choice([None, {"user": f"user {draw.randrange(3)}", "owner": "one"}])
    match draw.choice(["chat", "turn", "turn", "plain", "rate", "rate", "erase", "cut", "configure"]):
        case "chat" | "turn" as kind:
            id = draw.choice(list(chats)) if chats and kind == "turn" else name
            messages, context = chats.setdefault(id, ([], context))
            messages += [user(f"My {word} is number {draw.randrange(10**5, 10**6)}"), reply(word)]
            policy.record_chat(messages, episode=id, context=context, reward=draw.choice([None, None, 0.5]))
        case "plain":
            policy.record_steps([Step(f"a {word} is here", "take", 1, episode="walk", context=context or {})])
        case "rate" if episode.id != "walk":
            episode.finish(draw.choice([-1, 0, 1, 3]))
        case "erase" if episode.id != "chat-0":
            episode.delete()
        case "cut" if episode.id != "chat-0":
            mem.reward.delete(draw.choice(episode.steps()).id)
        case "configure":
            settings = {"success": 0.2}, {"finished_only": draw.random() < 0.5}, {"user_key": "owner"}
            policy.configure(**draw.choice(settings))


@pytest.mark.parametrize("seed", range(3))
def test_random_writes_ratings_and_erasures_leave_both_as_if_built_anew(config, mem, monkeypatch, seed):
    monkeypatch.setattr(word_usage, "_MOST_SAMPLED", 12)
    draw, chats = random.Random(seed), {}
    record_all(mem.policy(), [(CAREFUL, 1), (HASTY, 0)] * 2)
    for round in range(20):
        for write in range(draw.choice([1, 1, 3])):
            write_at_random(mem, draw, chats, f"{round} {write}")
        with AgentMemory(config, WordEmbedder()) as other:
            assert ratings_of(mem) == ratings_of(other)
            assert sample_of(mem) == sample_of(other)


def test_a_planners_steps_become_its_users_once_its_last_step_names_one(mem, policy):
    policy.record_steps(Step(f"a lamp is in room {n}", "go", episode="walk") for n in range(10))
    assert str not in map(type, sample_of(mem)[1][0])
    policy.record_steps([Step("the exit", "leave", episode="walk", context={"user": "one"})])
    speakers = sample_of(mem)[1][0]
    assert len(speakers) == 10 and {type(each) for each in speakers} == {str}


def test_a_long_episodes_next_step_has_only_itself_read_for_the_sample(mem, policy, monkeypatch):
    def walk(steps):
        policy.record_steps(
            Step("a lamp", "go", episode="walk", context={"user": "one"}) for _ in range(steps)
        )
        return len(sample_of(mem)[1][0])

    walk(20)
    read, sources = [], Revision.sources
    monkeypatch.setattr(Revision, "sources", lambda at, rows: read.extend(rows) or sources(at, rows))
    assert walk(1) == 21 and read and set(read) <= {19, 20}


def test_an_unrated_turn_has_no_rating_worked_out_again(mem, policy):
    record_all(policy, [(CAREFUL, 1), (HASTY, 0)])
    policy.record_chat(CAREFUL[:3], episode="open")
    before = log_of(mem).chats().ratings
    policy.record_chat(CAREFUL, episode="open")
    after = log_of(mem).chats().ratings
    assert after is not before and after.goodness is before.goodness


def test_an_older_revision_keeps_its_own_ratings(mem, policy):
    record_all(policy, [(CAREFUL, 1), (HASTY, 0)])
    older = log_of(mem)
    policy.record_chat(HASTY, episode="chat-1", reward=5)
    for log, expected in ((log_of(mem), [1, 5]), (older, [1, 0]), (log_of(mem), [1, 5])):
        ratings = log.chats().ratings
        assert ratings.of_episodes[ratings.rated].tolist() == expected
