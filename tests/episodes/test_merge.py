import io
import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmem import (
    AgentMemory,
    ConflictError,
    InvalidInputError,
    MemoryConfig,
    import_file,
    steps_from_messages,
)
from tests.support.chats import CAREFUL, HASTY, REFUND, actions, call, reply, result, user
from tests.support.embedders import WordEmbedder
from tests.support.logs import exported, load

LONG = [REFUND, *(message for n in range(6) for message in (call(f"tool{n}", n=n), result(f"got {'x' * n}")))]
LONG_ACTIONS = [f"tool{n}" for n in range(6)]
KEY = "sk-test-" + "A1b2" * 8


def rewards(episode):
    return [(step.reward + (step.final_reward or 0), step.terminated) for step in episode.steps()]


def test_a_growing_chat_is_stored_as_the_steps_that_it_would_be_at_once(mem, policy):
    for end in range(1, len(CAREFUL) + 1):
        episode = policy.record_chat(CAREFUL[:end], episode="e")
    steps = episode.steps()
    assert [(s.state, s.action, s.context) for s in steps] == [
        (s.state, s.action, s.context) for s in steps_from_messages(CAREFUL, 0)
    ]
    assert len(mem.reward.get_successor_states(steps[0].id, depth=9)) == 2


@pytest.mark.parametrize("again", [CAREFUL, CAREFUL[:1], CAREFUL[:2], CAREFUL[:3], CAREFUL[3:], []])
def test_a_chat_that_is_stored_already_changes_nothing(mem, policy, again):
    policy.record_chat(CAREFUL, episode="e", reward=1)
    before = exported(mem)
    policy.record_chat(again, episode="e")
    assert exported(mem) == before


def test_an_edit_replaces_an_unrated_chat_from_there(policy):
    first = policy.record_chat(CAREFUL, episode="e").steps()
    episode = policy.record_chat([*CAREFUL[:3], call("escalate")], episode="e")
    assert actions(episode) == ["find_order", "escalate"]
    assert episode.steps()[0].id == first[0].id
    assert rewards(episode) == [(0, False), (0, False)]


def test_an_edited_request_replaces_the_whole_chat(policy):
    policy.record_chat(CAREFUL, episode="e")
    steps = policy.record_chat([user("No, the chair"), *CAREFUL[1:3]], episode="e").steps()
    assert [step.state for step in steps] == ["User: No, the chair"]


@pytest.mark.parametrize("opening", [[], [REFUND], [user("Summary: a lamp came broken")]])
def test_a_trimmed_chat_continues_the_stored_one(policy, opening):
    policy.record_chat(LONG[:9], episode="e")
    steps = policy.record_chat([*opening, *LONG[5:]], episode="e").steps()
    assert [(s.state, s.action) for s in steps] == [(s.state, s.action) for s in steps_from_messages(LONG, 0)]


def test_a_chat_that_repeats_itself_keeps_each_repeat(policy):
    chat = [REFUND]
    for _ in range(4):
        chat += [call("poll"), result("pending")]
        policy.record_chat(chat, episode="e")
    assert actions(policy.episode("e")) == ["poll"] * 4


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, len(LONG)), st.integers(0, 5)), max_size=8))
def test_any_windows_that_leave_no_gap_give_each_turn_once(windows):
    with AgentMemory(MemoryConfig(path=":memory:"), WordEmbedder()) as mem:
        sent = 3
        mem.policy().record_chat(LONG[:sent], episode="e")
        for start, more in windows:
            start, sent = min(start, sent - 1), min(sent + more, len(LONG))
            mem.policy().record_chat(LONG[start:sent], episode="e")
        assert actions(mem.policy().episode("e")) == LONG_ACTIONS[: sent // 2]


def send(config, barrier, seed):
    draw = random.Random(seed)
    with AgentMemory(config, WordEmbedder()) as mem:
        for episode in "abc":
            barrier.wait()
            for end in range(3, len(LONG) + 1):
                mem.policy().record_chat(LONG[draw.choice([0, max(end - 5, 0)]) : end], episode=episode)
            barrier.wait()
            mem.policy().record_chat(
                [*LONG[:7], call("edited"), result(), reply()], episode=episode, reward=1
            )


def test_two_processes_that_send_lengthen_trim_and_edit_leave_each_turn_once(mem, config):
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(2, context) as pool:
        list(pool.map(send, [config] * 2, [manager.Barrier(2, timeout=120)] * 2, range(2)))
    for episode in map(mem.policy().episode, "abc"):
        assert actions(episode) == [*LONG_ACTIONS[:3], "edited", "respond"]
        assert [step.index for step in episode.steps()] == list(range(5))
        assert len(mem.reward.get_successor_states(episode.steps()[0].id, depth=9)) == 4
    assert mem.reward.get_policy_summary()["total"] == 15


def test_a_chat_has_one_rating_which_may_come_late_change_and_be_outlived(policy):
    episode = policy.record_chat(HASTY, episode="e")
    assert rewards(episode) == [(0, False), (0, False)]
    policy.record_chat(HASTY, episode="e", reward=1)
    episode.finish(2)
    assert rewards(episode) == [(0, False), (2, True)]
    policy.record_chat([*HASTY, user("Thanks"), reply("Bye")], episode="e")
    assert rewards(episode) == [(0, False), (0, False), (2, True)]
    episode.finish(3)
    assert rewards(episode) == [(0, False), (0, False), (3, True)]


def test_a_chat_that_was_stored_as_steps_is_continued_and_rated_anew(policy):
    policy.record_steps(steps_from_messages(HASTY, 1, episode="e"))
    episode = policy.record_chat([*HASTY, user("No"), reply("Sorry")], episode="e", reward=-1)
    assert rewards(episode) == [(0, False), (0, False), (-1, True)]


def test_context_that_comes_late_lets_the_whole_chat_be_erased(policy):
    policy.record_chat(CAREFUL[:3], episode="e")
    policy.record_chat(CAREFUL[:5], episode="e", context={"customer": "acme"})
    policy.record_chat(CAREFUL, episode="e")
    assert policy.delete_where(context={"customer": "acme"}) == 3


@pytest.mark.parametrize("way", ["record_chat", "import"])
def test_credentials_are_never_stored_and_do_not_double_a_chat(mem, policy, way):
    chat = [
        user(f"{'Connect it. ' * 23}Use {KEY}"),  # The state's cut falls inside the key.
        call("connect", password="made-up-pass"),
        result("Logged in with made-up-pass"),
        reply(f"I used {KEY}"),
    ]
    for _ in range(2):
        if way == "import":
            load(mem, [{"messages": chat, "reward": 1, "token": "t0ps3cret"}])
        else:
            policy.record_chat(chat, episode="e", context={"token": "t0ps3cret"})
    stored = exported(mem).decode()
    assert [secret for secret in (KEY[:12], "made-up-pass", "t0ps3cret") if secret in stored] == []
    assert mem.reward.get_policy_summary()["total"] == 2


def test_a_restored_export_knows_its_chats_and_their_errors(mem, policy):
    chat = [*CAREFUL[:2], result("too late", is_error=True), call("escalate"), result(), reply()]
    policy.configure(examples="none")
    policy.record_chat(chat, episode="e", reward=1)
    with AgentMemory(MemoryConfig(path=":memory:"), WordEmbedder()) as other:
        import_file(other, io.BytesIO(exported(mem)))
        assert other.policy().configure().examples == "none"
        assert "like error" in other.policy().advise(chat[:3], episode="new")
        assert len(other.policy().record_chat(chat, episode="e").steps()) == 3


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        ({"messages": [REFUND], "reward": 1}, "no assistant turn"),
        ({"context": {"reply": "mine"}}, "reply"),
        ({"episode": ""}, "episode"),
        ({"reward": float("nan")}, "reward"),
        ({"messages": [*CAREFUL, {"role": "robot"}]}, r"messages\[6\]"),
    ],
)
def test_bad_input_names_its_cause_and_stores_nothing(policy, bad, named):
    with pytest.raises(InvalidInputError, match=named):
        policy.record_chat(**{"messages": CAREFUL, "episode": "e"} | bad)
    assert policy.count_episodes() == 0


def test_an_episode_of_plain_steps_is_not_overwritten(policy):
    policy.episode("e").record("disk is full", "rotate logs")
    with pytest.raises(ConflictError, match="no chat's turns"):
        policy.record_chat(CAREFUL, episode="e")
    assert actions(policy.episode("e")) == ["rotate logs"]


def test_a_huge_reply_is_refused_and_a_huge_result_is_not(policy):
    huge = "word " * 300_000
    for use in (lambda chat: policy.advise(chat, episode="e"), policy.judge):
        with pytest.raises(InvalidInputError, match="1,500,000 characters"):
            use([user("Hi"), reply(huge)])
    assert actions(policy.record_chat([user(huge), call("read"), result(huge)], episode="e")) == ["read"]
