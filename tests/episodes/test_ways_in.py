"""One merge serves every way in, so any sequence of sends leaves the same episodes by each."""

from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmem import AgentMemory, MemoryConfig
from tests.support import spans
from tests.support.chats import call, reply, result, user
from tests.support.embedders import WordEmbedder
from tests.support.logs import load


class Send(NamedTuple):
    """`messages` are what is sent of the `whole` chat. Both end in a turn of the model, as a span's do."""

    whole: list
    messages: list
    rating: float | None


def exchange(number, is_call):
    """What follows a turn, and the next turn."""
    heard = result(f"result number {number} of the lookup") if is_call else user(f"message {number}")
    return [heard, call(f"tool{number % 3}", n=number) if number % 4 else reply(f"reply {number}")]


def grown(chat, numbers):
    for number in numbers:
        chat = [*chat, *exchange(number, "tool_calls" in chat[-1])]
    return chat


@st.composite
def sends(draw):
    numbers = iter(range(1, 1000))
    chat, found = [user("request 0"), call("open", n=0)], []
    for kind in ["same", *draw(st.lists(st.sampled_from(KINDS), max_size=7))]:
        turns, more = len(chat) // 2, draw(st.integers(1, 3))
        if kind == "other":
            chat = [user(f"request {(number := next(numbers))}"), call("open", n=number)]
        elif kind in ("edit", "trimmed edit"):
            turns = draw(st.integers(0, turns - 1))
            chat = [*chat[: 2 * turns + 1], call("instead", n=next(numbers))]
        if kind not in ("same", "start"):
            chat = grown(chat, [next(numbers) for _ in range(more)])
        messages = chat
        if kind == "start":
            messages = chat[: 2 * draw(st.integers(1, turns))]
        elif kind in ("trimmed", "trimmed edit") and turns:
            opening = draw(st.sampled_from([[], chat[:1]]))
            messages = [*opening, *chat[2 * draw(st.integers(0, turns - 1)) + 1 :]]
        elif kind == "cleared":
            is_old = [each["role"] == "tool" and at < 2 * turns for at, each in enumerate(chat)]
            messages = [result("[cleared]") if old else each for each, old in zip(chat, is_old, strict=True)]
        found.append(Send(chat, messages, draw(st.sampled_from([None, None, 0.0, 1.0]))))
    return found


KINDS = ["same", "start", "longer", "trimmed", "cleared", "edit", "trimmed edit", "other"]


def by_record_chat(mem, send, number):
    mem.policy().record_chat(send.messages, episode="e", reward=send.rating)


def by_advise(mem, send, number):
    mem.policy().advise(send.messages, episode="e")
    finish(mem, send)


def by_import(mem, send, number):
    load(mem, [{"id": "e", "messages": send.messages, "reward": send.rating}])


def by_the_last_span(mem, send, number):
    *_, last, root = spans.traced(send.messages, trace=number + 1, session="e")
    assert not mem.record_traces(spans.request([last, root])).rejected
    finish(mem, send)


def by_every_span(mem, send, number):
    first = 2 if send.messages[:2] != send.whole[:2] else 0
    some = spans.traced(send.messages, trace=number + 1, session="e", start=first)
    assert not mem.record_traces(spans.request(some)).rejected
    finish(mem, send)


def finish(mem, send):
    if send.rating is not None:
        mem.policy().episode("e").finish(send.rating)


def stored_by(way, sequence):
    with AgentMemory(MemoryConfig(path=":memory:"), WordEmbedder()) as mem:
        for number, send in enumerate(sequence):
            way(mem, send, number)
        transcripts = (mem.policy().transcript(e.id, judged=False) for e in mem.policy().episodes())
        return {
            each.episode.id: ([line.text for line in each.lines], each.episode.rating) for each in transcripts
        }


def expected_of(sequence):
    """The table of the merge, on whole chats: those set aside, and last the one that holds the id."""
    kept, held, rating = [], [], None
    for send in sequence:
        if send.whole[: len(held)] != held:
            kept += [(held, rating)] * (rating is not None or held[0] != send.whole[0])
            rating = None
        held, rating = send.whole, rating if send.rating is None else send.rating
    return [([text_of(message) for message in chat], rating) for chat, rating in [*kept, (held, rating)]]


def text_of(message):
    return message.get("content") or message["tool_calls"][0]["function"]["arguments"]


@pytest.mark.parametrize("examples", [12, pytest.param(150, marks=pytest.mark.slow)])
def test_any_sequence_of_sends_stores_the_same_episodes_by_each_way_in_and_loses_no_rated_one(examples):
    @settings(max_examples=examples)
    @given(sends())
    def check(sequence):
        stored, expected = stored_by(by_record_chat, sequence), expected_of(sequence)
        assert stored["e"] == expected[-1]
        assert sorted(stored.values(), key=str) == sorted(expected, key=str)
        for way in (by_advise, by_import, by_the_last_span, by_every_span):
            assert stored_by(way, sequence) == stored, way.__name__

    check()
