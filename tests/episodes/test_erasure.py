import pytest

from graphmem import AgentMemory, ConflictError, MemoryConfig, steps_from_messages
from tests.support import spans
from tests.support.chats import CAREFUL, HASTY, REFUND, actions, call, reply, result, user
from tests.support.embedders import WordEmbedder
from tests.support.logs import exported, load

OTHER = [user("When do you open?"), reply("At nine.")]


@pytest.mark.parametrize("erase", ["forget", "delete_where"])
@pytest.mark.parametrize("again", [CAREFUL, CAREFUL[:2], CAREFUL[2:], HASTY, [*CAREFUL, user("Hi"), reply()]])
def test_a_forgotten_chat_is_refused_in_any_shape(policy, erase, again):
    policy.record_chat(CAREFUL, episode="e", context={"customer": "acme"})
    getattr(policy, erase)(context={"customer": "acme"})
    with pytest.raises(ConflictError, match=r"forgotten.*unforget"):
        policy.record_chat(again, episode="e", reward=1)
    assert policy.count_episodes() == 0


def test_no_way_in_brings_it_back_and_each_says_so(mem, policy, caplog):
    policy.configure(holdout=0.001)
    policy.record_chat(CAREFUL, episode="private-id", reward=1)
    backup = exported(mem)
    policy.forget(episodes=["private-id"])
    after = exported(mem)
    assert b"private-id" not in after and b"lamp" not in after

    for end in (1, 3):
        policy.advise(CAREFUL[:end], episode="private-id")
    assert caplog.text.count("forgotten") == 2
    for log in (
        [{"id": "private-id", "messages": CAREFUL}],
        spans.request(spans.traced(session="private-id")),
        backup,
    ):
        report = load(mem, log)
        assert (report.forgotten, report.added) == (1, 0) and "unforget" in report.notes[-1]
    report = mem.record_traces(spans.request(spans.traced(session="private-id")))
    assert report.turns == 0 and "forgotten" in report.notes[0]
    with pytest.raises(ConflictError, match="forgotten"):
        policy.record_steps(steps_from_messages(CAREFUL, 1, episode="private-id"))
    assert exported(mem) == after


def test_a_new_chat_may_use_the_id_and_the_forgotten_one_still_stays_out(policy):
    policy.record_chat(CAREFUL, episode="e")
    policy.forget(episodes=["e"])
    policy.record_chat(OTHER, episode="e")
    with pytest.raises(ConflictError):
        policy.record_chat(CAREFUL, episode="e")
    assert [actions(each) for each in policy.episodes()] == [["respond"]]


@pytest.mark.parametrize("undo", [lambda policy: policy.unforget("e"), lambda policy: policy.delete()])
def test_unforget_or_deleting_the_policy_lets_it_be_stored_again(policy, undo):
    policy.record_chat(CAREFUL, episode="e")
    policy.forget(episodes=["e"])
    assert (policy.unforget("other"), undo(policy), policy.unforget("e")) == (False, True, False)
    assert len(policy.record_chat(CAREFUL, episode="e").steps()) == 3


def test_a_restored_export_remembers_what_was_forgotten(mem, policy):
    policy.record_chat(CAREFUL, episode="e")
    policy.forget(episodes=["e"])
    with AgentMemory(MemoryConfig(path=":memory:"), WordEmbedder()) as other:
        load(other, exported(mem))
        assert load(other, [{"id": "e", "messages": CAREFUL}]).forgotten == 1


@pytest.mark.parametrize("wanted", [{"episodes": ["e"]}, {"context": {"user": "ann"}}])
def test_the_chats_that_were_set_aside_are_forgotten_with_the_original(policy, wanted):
    policy.record_chat(CAREFUL, episode="e", reward=1)
    policy.record_chat(OTHER, episode="e", context={"user": "ann"})
    assert policy.forget(**wanted, dry_run=True) == policy.forget(**wanted)
    assert policy.count_episodes() == 0
    with pytest.raises(ConflictError):
        policy.record_chat(CAREFUL, episode="e")


TABLE = "episode,state,action,reward,done\n1,a,go,0,no\n1,b,go,1,yes\n"


@pytest.mark.parametrize(
    ("log", "alike"),
    [
        (TABLE, TABLE.replace("1,b", "1,c")),
        ("state,action,reward,done\na,go,0,no\nb,go,1,yes\n", "state,action,reward,done\nc,go,1,yes\n"),
        ([{"messages": CAREFUL}], [{"messages": [*CAREFUL[:3], reply()]}]),
    ],
    ids=["a table's episode", "rows with no episode's name", "a chat with no id"],
)
def test_an_import_leaves_out_any_forgotten_run_but_not_one_that_starts_alike(mem, policy, log, alike):
    load(mem, log)
    policy.forget(episodes=[id := policy.episodes()[0].id])
    assert (load(mem, log).forgotten, policy.count_episodes()) == (1, 0)
    assert (load(mem, alike).forgotten, policy.count_episodes()) == (0, 1)
    assert policy.unforget(id) and load(mem, log).added


def test_no_text_of_a_forgotten_episode_is_in_the_closed_file(tmp_path):
    words = ["zanzibar", "quokka", "xylograph", "marzipan", "juniper", "obelisk", "kumquat", "tundra"]
    request, argument, middle, said, replaced, aside, item, id = words
    chat = [user(f"About {request}"), call("read", name=argument), result(f"{'filler ' * 200}{middle} end")]
    config = MemoryConfig(path=tmp_path / "a.db")
    with AgentMemory(config, WordEmbedder()) as mem:
        policy = mem.policy()
        policy.configure(holdout=0.001)
        for number in range(30):
            policy.record_chat([REFUND, reply(f"Other words {number}")], episode=f"other {number}")
        policy.advise([*chat, reply(replaced)], episode=id, context={"customer": item})
        policy.record_chat([*chat, reply(aside)], episode=id, reward=1)
        policy.record_chat([*chat, reply(said)], episode=id)
        assert policy.find_episodes(text=middle).total == 2 and mem.reward.search(said)
    assert all(word.encode() in config.path.read_bytes() for word in words if word != replaced)
    with AgentMemory(config, WordEmbedder()) as mem:
        assert mem.policy().forget(episodes=[id]).episodes == 2
    left = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert [word for word in words if word[1:].encode() in left] == []


def test_a_trimmed_copy_that_opens_with_a_later_message_is_refused_too(policy):
    later = [user("I live at 5 Elm Road, and my password is madeUp2041"), reply("It goes to 5 Elm Road.")]
    policy.record_chat([*CAREFUL, *later], episode="e")
    policy.forget(episodes=["e"])
    with pytest.raises(ConflictError, match="forgotten"):
        policy.record_chat([*later, *OTHER], episode="e")
    assert policy.count_episodes() == 0
