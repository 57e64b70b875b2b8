import io
import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmem import (
    AgentMemory,
    ConflictError,
    InvalidInputError,
    MemoryConfig,
    Step,
    import_file,
    steps_from_messages,
)
from tests.support.chats import CAREFUL, HASTY, REFUND, actions, call, reply, result, user
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of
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


def episodes(policy):
    return {e.id: (actions(e), e.steps()[-1].final_reward) for e in policy.episodes()}


def lines(policy, episode="e"):
    return [line.text for line in policy.transcript(episode, judged=False).lines]


@pytest.mark.parametrize("way", ["record_chat", "advise"])
def test_an_edit_of_a_rated_chat_keeps_that_whole_under_a_derived_id(mem, policy, way):
    before = policy.record_chat(CAREFUL, episode="e", reward=1, context={"user": "ann"}).steps()
    getattr(policy, way)([*CAREFUL[:3], call("escalate")], episode="e")
    (kept,) = episodes(policy).keys() - {"e"}
    assert episodes(policy) == {
        kept: (["find_order", "refund", "respond"], 1),
        "e": (["find_order", "escalate"], None),
    }
    assert [step.id for step in policy.episode(kept).steps()] == [step.id for step in before]
    assert [step.context["user"] for step in policy.episode("e").steps()] == ["ann", "ann"]
    assert f'"forked_from": "{kept}"'.encode() in exported(mem)
    assert "`refund`" in policy.advise(CAREFUL[:3], episode="new")


def test_another_chat_under_the_id_keeps_the_first_and_takes_none_of_its_context(policy):
    policy.record_chat(HASTY, episode="e", context={"user": "ann"})
    other = policy.record_chat([user("When do you open?"), reply("At nine.")], episode="e")
    assert sorted(each for each, _ in episodes(policy).values()) == [["respond"], ["send_voucher", "respond"]]
    assert other.steps()[0].context == {"reply": "At nine."}


def test_a_chat_that_was_set_aside_takes_a_late_rating_and_gets_the_id_back_when_it_goes_on(policy):
    policy.record_chat(HASTY, episode="e")
    policy.record_chat([user("When do you open?"), reply("At nine.")], episode="e")
    rated = policy.record_chat(HASTY, episode="e", reward=1)
    assert rated.id != "e" and episodes(policy) == {rated.id: (actions(rated), 1), "e": (["respond"], None)}
    policy.record_chat([*HASTY, user("Thanks"), reply("Bye")], episode="e")
    assert episodes(policy)["e"] == (["send_voucher", "respond", "respond"], 1) and len(episodes(policy)) == 2


@pytest.mark.parametrize(
    "second",
    [
        {"messages": [user("Where is my parcel?"), *CAREFUL[3:]], "reward": 0},
        {"messages": [*CAREFUL[:2], result("one order, unpaid"), *CAREFUL[3:]], "reward": 0},
    ],
    ids=["the same ending", "another result"],
)
def test_a_look_alike_with_another_rating_does_not_overwrite_a_rated_chat(policy, second):
    policy.record_chat(CAREFUL, episode="e", reward=1)
    policy.record_chat(episode="e", **second)
    assert sorted(rating for _, rating in episodes(policy).values()) == [0, 1]


def test_another_user_who_opens_with_the_same_words_has_a_chat_of_their_own(policy):
    policy.record_chat(CAREFUL, episode="e", context={"user": "ann"})
    policy.record_chat(HASTY, episode="e", context={"user": "bob"})
    assert policy.forget(context={"user": "bob"}).nodes == 2
    assert [each for each, _ in episodes(policy).values()] == [["find_order", "refund", "respond"]]


def test_the_lessons_shown_to_a_new_chat_are_not_credited_to_the_one_that_had_its_id(mem, policy):
    mem.experience.write("When do you open?", "Give the hours.")
    policy.record_chat(HASTY, episode="e")
    assert "Give the hours" in policy.advise([user("When do you open?")], episode="e", lessons="experience")
    policy.episode("e").finish(0)
    assert mem.experience.retrieve("When do you open?")[0].uses == 0
    policy.record_chat([user("When do you open?"), reply("At nine.")], episode="e", reward=1)
    (lesson,) = mem.experience.retrieve("When do you open?")
    assert (lesson.uses, lesson.q > 0.5) == (1, True)


LOG = "Error: the module is missing. " + "It was looked for in many places. " * 20 + "Install it."


@pytest.mark.parametrize(
    "shorter",
    [
        *("", "[cleared]", "<omitted>", "Old tool output was removed to save context.", "It failed."),
        *(LOG[:40], f"{LOG[:30]}... [truncated 600 characters]", f"{LOG[:20]} […] {LOG[-20:]}"),
    ],
)
def test_an_older_result_that_is_cleared_or_shortened_stays_as_it_was_stored(policy, shorter):
    policy.record_chat([REFUND, call("build"), result(LOG), call("install")], episode="e", reward=1)
    policy.record_chat(
        [REFUND, call("build"), result(shorter), call("install"), result(), reply()], episode="e"
    )
    assert episodes(policy) == {"e": (["build", "install", "respond"], 1)}
    assert LOG in lines(policy)


def test_an_edit_is_no_erasure(mem, policy):
    policy.record_chat(CAREFUL, episode="e")
    policy.record_chat(HASTY, episode="e")
    assert (core_of(mem).store.head("default").removals, actions(policy.episode("e"))[0]) == (
        0,
        "send_voucher",
    )
    assert policy.best_action(messages=[REFUND]).action == "send_voucher"
    assert not policy.find_episodes(text="paid").total


def test_every_message_is_kept_whole_and_a_huge_one_at_both_ends(mem, policy):
    long, huge = "It has been on my desk. " * 50, f"first {'filler ' * 20_000} password: {KEY} last"
    chat = [user("Hello"), user(long), call("read"), user("Wait"), result(huge), reply(), user("Bye")]
    policy.record_chat(chat, episode="e")
    *start, stored, meanwhile, _, last = shown = lines(policy)
    assert start == ["Hello", long, "{}"] and (meanwhile, last) == ("Wait", "Bye")
    assert stored.startswith("first filler") and stored.endswith("[secret] last") and len(stored) < 66_000
    before = exported(mem)
    policy.record_chat(chat, episode="e")
    with AgentMemory(MemoryConfig(path=":memory:"), WordEmbedder()) as other:
        load(other, before)
        assert lines(other.policy()) == shown and exported(other) == exported(mem) == before


def long_chat(start, end):
    return [m for n in range(start, end) for m in (call("read", path=f"f{n}"), result(f"text {n}"))]


@pytest.mark.parametrize("last", [long_chat(60, 61), [*long_chat(59, 60)[:1], result("gone"), reply()]])
def test_a_window_of_a_long_chat_reads_and_writes_only_its_last_turns(mem, policy, monkeypatch, last):
    policy.record_chat([REFUND, *long_chat(0, 60)], episode="e", context={"token": KEY})
    store, read = core_of(mem).store, []
    turns = store.turns
    monkeypatch.setattr(store, "turns", lambda *a, **k: read.extend(found := turns(*a, **k)) or found)
    window = [REFUND, *long_chat(55, 59 + (len(last) == 2)), *last]
    policy.advise(window, episode="e", context={"token": KEY})
    assert len(read) < 30 and len(policy.episode("e").steps()) == 61


def test_a_password_that_a_window_names_is_taken_out_of_a_long_chats_start(mem, policy):
    policy.record_chat([user("Log in with blue-whale-42"), *long_chat(0, 60)], episode="e")
    policy.record_chat([*long_chat(58, 60), call("login", password="blue-whale-42")], episode="e")
    assert b"blue-whale" not in exported(mem) and len(policy.episode("e").steps()) == 61


def test_a_chat_embeds_its_request_and_no_other_turn(config):
    embedder, texts = WordEmbedder(), []
    embed = embedder.embed_batch
    embedder.embed_batch = lambda some: texts.extend(some) or embed(some)
    with AgentMemory(config, embedder) as mem:
        for end in range(1, len(CAREFUL) + 1):
            mem.policy().advise(CAREFUL[:end], episode="e")
    assert [text for text in texts if text.startswith("User:")] == [f"User: {REFUND['content']}"]


def test_steps_are_a_chat_only_if_they_say_so(policy):
    policy.record_steps(steps_from_messages(HASTY, 1, episode="chat"))
    policy.record_steps(replace(step, kind="steps") for step in steps_from_messages(HASTY, 1, episode="plan"))
    assert {each.id: each.is_chat for each in policy.find_episodes().episodes} == {
        "chat": True,
        "plan": False,
    }
    with pytest.raises(InvalidInputError, match="kind"):
        policy.record_steps([Step("here", "go", kind="chats")])


def test_a_write_is_not_stale_for_an_erasure_of_another_episode(mem, policy, monkeypatch):
    policy.record_steps([Step("shared", "go", episode="other")])
    store, commits = core_of(mem).store, []
    commit = store.commit

    def after_an_erasure(batch):
        commits.append(batch)
        if len(commits) == 1:
            policy.forget(episodes=["other"])
        commit(batch)

    monkeypatch.setattr(store, "commit", after_an_erasure)
    policy.record_steps([Step("new", "go", episode="own")])
    assert len(commits) == 2  # The write, and the erasure.


def test_a_denial_that_was_stored_without_its_mark_is_no_edit(policy):
    start = [user("Delete it"), call("delete")]
    denial = {"type": "tool-result", "output": {"type": "execution-denied", "reason": "Not now"}}
    for answer in (result("Not now", is_error=True), {"role": "tool", "content": [denial]}):
        policy.record_chat([*start, answer, reply()], episode="e", reward=1)
    assert policy.count_episodes() == 1
