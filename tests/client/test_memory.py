"""`tests/api` runs on a remote memory too. Here is what only a remote one has."""

import asyncio
import inspect
import subprocess
import sys
from datetime import timedelta

import pytest

from graphmem import (
    ConflictError,
    GraphmemError,
    InvalidInputError,
    Question,
    RewardMemory,
    Step,
    StoreError,
    aconnect,
    connect,
    steps_from_messages,
)
from tests.server.clients import RUNBOOK
from tests.support import spans
from tests.support.chats import CAREFUL, HASTY, actions, store


def handles(memory):
    policy = memory.policy()
    return [
        memory,
        memory.reward,
        memory.experience,
        policy,
        policy.episode(),
        policy.snapshot(),
        policy.value_backup(),
    ]


def test_each_local_call_is_there_with_the_same_arguments(mem, serve):
    def arguments(method):
        return [
            (each.name, each.kind, each.default) for each in inspect.signature(method).parameters.values()
        ]

    for local, remote in zip(handles(mem), handles(connect(serve(mem))), strict=True):
        names = {name for name in dir(local) if not name.startswith("_")} - {"to_networkx", "config"}
        assert names <= set(dir(remote))
        for name in filter(lambda name: inspect.ismethod(getattr(local, name)), names):
            assert arguments(getattr(remote, name)) == arguments(getattr(local, name)), name


def test_answers_are_the_local_ones_records(mem, policy, serve):
    remote = connect(serve(mem))
    remote.policy().record_steps(RUNBOOK)
    store(remote.policy("chats"), *[(CAREFUL, 1), (HASTY, 0)] * 3)
    settings = remote.policy("chats").configure(half_life=timedelta(days=2), examples="full")
    assert (settings.half_life, settings.examples) == (timedelta(days=2), "full")
    assert [remote.policy().configure(success=least).success for least in (2, ..., None)] == [2, 2, None]
    assert remote.policy("chats").analyze_if_due() == mem.policy("chats").analysis()
    assert remote.policy("chats").analyze_if_due() is None

    def answers(memory):
        steps, chats, absent = memory.policy(), memory.policy("chats"), memory.policy("absent")
        restricted = Question("disk is full", valid_actions=["restart"], horizon=2)
        return [
            [(advice, advice.earned, advice.episodes) for advice in steps.rank_actions("disk is full")],
            *(ask(restricted) for ask in (steps.plan, steps.successors, steps.explain, steps.episode().act)),
            chats.advise(CAREFUL[:1], episode="new", valid_actions=["find_order"]),
            chats.judge(HASTY[:2]),
            chats.report().success,
            chats.explain(messages=CAREFUL[:3]),
            *(
                [
                    each.statistics(),
                    each.info(),
                    each.analysis(),
                    each.configure(),
                    each.situations(),
                    each.count_episodes(),
                ]
                for each in (steps, chats, absent)
            ),
            steps.value_backup(observed=True, discount=0.5).q("disk is full", "restart"),
            memory.reward.get_predecessor_states("h1"),
            memory.reward.get_action_stats("absent"),
            memory.list_policies(),
        ]

    assert answers(remote) == answers(mem)
    assert (remote.check_ready(), remote.cache_info(), remote.reembed()) == (
        None,
        remote.cache_info(),
        mem.reembed(),
    )


def test_a_whole_node_and_traces_arrive(mem, serve):
    remote = connect(serve(mem))
    node = RewardMemory("", "go", 1, state_key="k", episode="e", final_reward=2)
    assert mem.reward.retrieve(remote.reward.store(node)).final_reward == 2
    assert remote.reward.patch(node.id, final_reward=None, state_description="here").state == "here"
    for name, request in [("json", spans.request(spans.traced())), ("bytes", spans.protobuf(spans.traced()))]:
        assert remote.record_traces(request, policy=name).turns == mem.policy(name).statistics().total == 3
    with pytest.raises(InvalidInputError, match="no OTLP request"):
        remote.record_traces(b"\xff")


def test_the_async_memory_has_the_same_calls_and_outlives_an_event_loop(mem, serve):
    remote = aconnect(serve(mem))
    policy = remote.policy()

    async def write():
        chats = (policy.record_chat(CAREFUL, episode=id, reward=1) for id in "abc")
        return [episode.id for episode in await asyncio.gather(*chats)]

    async def read():
        async with await remote:
            with pytest.raises(InvalidInputError, match="episode"):
                await policy.advise(CAREFUL, episode="")
            backup = await (await policy.snapshot()).value_backup()
            return await backup.states(), await policy.episode("a").steps()

    assert asyncio.run(write()) == ["a", "b", "c"]
    assert asyncio.run(read()) == (mem.policy().value_backup().states(), mem.policy().episode("a").steps())
    with pytest.raises(StoreError, match="closed"):
        asyncio.run(remote.policies())


def test_pages_are_followed_whatever_size_the_server_allows(mem, policy, serve):
    ids = policy.record_steps(Step(f"s{n}", "go", n % 3, episode=f"e{n}") for n in range(11))

    def lists(memory):
        backup = memory.policy().value_backup()
        return [
            [episode.id for episode in memory.policy().episodes(limit=9, after="e10")],
            memory.reward.page("default", limit=5000),
            memory.reward.retrieve_many(ids),
            memory.policy().steps_of(f"e{n}" for n in range(11)),
            backup.moves(backup.states(limit=10)),
        ]

    assert lists(connect(serve(mem, max_page_size=3, max_batch=4))) == lists(mem)


def test_a_snapshot_that_the_server_has_dropped_answers_until_a_write(mem, policy, serve, monkeypatch):
    monkeypatch.setattr("graphmem.server.snapshots._SECONDS", 0)
    policy.record_steps(RUNBOOK)
    snapshot = connect(serve(mem)).policy().snapshot()
    assert snapshot.best_action("disk is full").action == "rotate logs"
    policy.episode("careful").finish(-100)
    with pytest.raises(ConflictError, match="Take a new snapshot"):
        snapshot.best_action("disk is full")


def test_a_chat_travels_without_its_images_and_system_prompt(mem, policy, serve):
    image = {"type": "image", "data": b"\xff" * 5000}
    chat = [("system", "Be kind. " * 500), {"role": "user", "content": ["Look", image]}, ("ai", "A cat.")]
    connect(serve(mem, max_request_bytes=1000)).policy().record_chat(chat, episode="cat")
    assert actions(policy.episode("cat")) == ["respond"]


def test_connecting_loads_no_numpy_and_sends_nothing():
    program = (
        "import sys, graphmem; graphmem.connect('http://127.0.0.1:1').policy(); print('numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


def test_publishing_has_the_local_outcome(mem, policy, serve):
    def outcome(policy):
        try:
            return policy.publish()
        except GraphmemError as error:  # It needs ArangoDB.
            return type(error), str(error)

    policy.record_steps(RUNBOOK)
    assert outcome(connect(serve(mem)).policy()) == outcome(policy)


def test_a_steps_kind_arrives(mem, policy, serve):
    remote = connect(serve(mem)).policy()
    remote.record_steps(
        [*steps_from_messages(CAREFUL, 1, episode="chat"), Step("User: Hi", "go", episode="plan")]
    )
    assert [policy.transcript(id).episode.is_chat for id in ("chat", "plan")] == [True, False]
    with pytest.raises(InvalidInputError, match="kind"):
        remote.record_steps([Step("s", "a", kind="talk")])


def test_a_forgotten_chat_is_refused_until_a_token_that_may_write_unforgets_it(mem, policy, serve):
    url = serve(mem, token="write", read_token="read")
    remote = connect(url, "write").policy()
    remote.record_chat(CAREFUL, episode="e")
    remote.forget(episodes=["e"])
    with pytest.raises(StoreError, match="can query, but not"):
        connect(url, "read").policy().unforget("e")
    with pytest.raises(ConflictError, match="forgotten"):
        remote.record_chat(CAREFUL, episode="e")
    remote.advise(CAREFUL, episode="e")
    assert not policy.episode("e").exists()
    assert [remote.unforget("e"), remote.unforget("e")] == [True, False]
    assert remote.record_chat(CAREFUL, episode="e").exists()


def test_a_chats_episode_has_the_id_that_the_server_stored_it_under(mem, serve):
    def ids(policy):
        chats = (CAREFUL, HASTY, CAREFUL)
        return [policy.record_chat(chat, episode="e", reward=1).id for chat in chats]

    remote = ids(connect(serve(mem)).policy("remote"))
    assert any(id.startswith("e~") for id in remote)
    assert [id.partition("~")[:2] for id in remote] == [id.partition("~")[:2] for id in ids(mem.policy())]
    assert actions(mem.policy("remote").episode(remote[-1])) == ["find_order", "refund", "respond"]
