"""What every adapter promises."""

import asyncio
import os
import subprocess
import sys
import threading
import time

import pytest

from graphmem import InvalidInputError, aconnect, connect
from graphmem.chats.marks import START
from graphmem.integrations._adviser import Adviser, Run
from tests.support.chats import CAREFUL, REFUND, actions
from tests.support.frameworks import ANSWER, FRAMEWORKS, INSTRUCTIONS, MODES, THREAD
from tests.support.stores import environment

REQUEST, TURNS = REFUND["content"], ["find_order", "refund", "respond"]
# So that a busy machine is not taken for a slow memory.
PATIENT = {"timeout": 60}

each_framework = pytest.mark.parametrize("framework", FRAMEWORKS)


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.name == "graphmem"]


@each_framework
@pytest.mark.parametrize("mode", MODES)
def test_each_turn_is_advised_at_the_requests_end_and_stored_and_the_run_is_rated(
    framework, mode, remote, policy, caplog
):
    agent = framework(remote, **PATIENT)
    assert agent.say(REQUEST, mode) == ANSWER
    assert actions(policy.episode(THREAD)) == TURNS
    (instructions, asked), (*_, found), _ = agent.seen
    assert instructions == ("system", INSTRUCTIONS)
    assert asked[1].startswith(f"{REQUEST}\n\n{START}") and "`find_order`" in asked[1]
    assert found[1].startswith(f"one order, paid\n\n{START}") and "`refund`" in found[1]

    agent.say("And the other lamp too", mode)
    assert agent.adapter.rate(agent.result, 0.5)
    steps = policy.episode(THREAD).steps()
    assert [step.action for step in steps] == TURNS * 2 and steps[-1].final_reward == 0.5
    assert steps[1].state == f"User: {REQUEST}\nTool result: one order, paid"
    assert START in str(agent.history()) and START not in str(steps)
    assert warnings(caplog) == []


@each_framework
def test_one_adapter_stores_each_run_under_its_own_user_or_not_at_all(framework, mem, policy, caplog):
    agent = framework(policy, context=lambda run: {"user": framework.user_of(run)["name"]}, **PATIENT)
    for name in ("ann", "bob"):
        agent.user = {"name": name}
        agent.say(REQUEST)
        assert {step.context["user"] for step in policy.episode(THREAD).steps()} == {name}
        policy.delete_where(context={"user": name})
        policy.unforget(THREAD)  # The next run is the same chat under the same id.
    agent.user = {"guest": True}
    assert agent.say(REQUEST) == ANSWER and not policy.episode(THREAD).exists()
    assert ["`context` failed with KeyError('name')" in warning for warning in warnings(caplog)] == [True]


@each_framework
def test_a_rating_of_what_is_no_run_is_refused_and_one_that_cannot_be_stored_is_not(
    framework, policy, caplog
):
    adapter = framework(policy, **PATIENT).adapter
    for run, reward, cause in [
        ({}, 1, "result of a run"),
        (None, 1, "result of a run"),
        ("chat-0", "a", "reward"),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            adapter.rate(run, reward)
    assert not adapter.rate("unknown", 1) and len(warnings(caplog)) == 1
    assert asyncio.run(adapter.arate("chat-0", 0.25))
    assert policy.episode("chat-0").steps()[-1].final_reward == 0.25


def test_a_rating_waits_for_the_turns_that_are_late(policy):
    released = threading.Event()

    class Slow:
        advise, episode = policy.advise, policy.episode

        def record_chat(self, *given, **named):
            return released.wait(60) and policy.record_chat(*given, **named)

    adviser = Adviser(Slow(), 60, None, None)
    adviser.record(CAREFUL, Run("late"))
    rating = adviser.rate("late", 1)
    released.set()
    assert rating.wait() and policy.episode("late").steps()[-1].final_reward == 1


def test_a_chat_that_was_stored_under_a_derived_id_is_rated_there(policy):
    class Forking:
        advise, episode = policy.advise, policy.episode

        def record_chat(self, messages, episode, **named):
            return policy.record_chat(messages, episode=f"{episode}~1", **named)

    adviser = Adviser(Forking(), 60, None, None)
    adviser.record(CAREFUL, Run("chat-0"))
    assert adviser.rate("chat-0", 0.5).wait()
    assert [policy.episode(id).steps()[-1].final_reward for id in ("chat-0", "chat-0~1")] == [1, 0.5]


def test_each_rating_of_a_forgotten_chat_is_logged_and_stores_nothing(remote, policy, caplog):
    policy.forget(episodes=["chat-0", "chat-1"])
    adviser = Adviser(remote, 60, None, None)
    assert [adviser.rate(episode, 1).wait() for episode in ("chat-0", "chat-1")] == ["", ""]
    assert [f"rating of 'chat-{n}'" in warning for n, warning in enumerate(warnings(caplog))] == [True, True]
    assert not policy.episode("chat-0").exists()


def test_an_async_context_function_is_refused_at_once(policy):
    with pytest.raises(InvalidInputError, match="not async"):
        Adviser(policy, 1, None, asyncio.sleep)


@each_framework
@pytest.mark.parametrize("kind", ["local", "async"])
def test_any_policy_serves_with_lessons_and_context(framework, kind, mem, policy, serve):
    mem.experience.write(REQUEST, "Ask for a photo.")
    given = policy if kind == "local" else aconnect(serve(mem)).policy()
    agent = framework(given, lessons="experience", context={"team": "shop"}, **PATIENT)
    agent.say(REQUEST)
    policy.episode(THREAD).finish(1)
    assert "Ask for a photo." in agent.seen[0][-1][1] and mem.experience.retrieve(REQUEST)[0].uses == 1
    assert policy.delete_where(context={"team": "shop"}) == 3


@each_framework
def test_the_turn_whose_tool_raised_is_stored(framework, remote, policy):
    agent = framework(remote, **PATIENT)
    agent.on_refund = lambda: 1 / 0
    with pytest.raises(Exception, match="division by zero"):
        agent.say(REQUEST)
    assert actions(policy.episode(THREAD)) == TURNS[:2]


@pytest.mark.slow
def test_killing_the_server_costs_each_agent_its_advice_and_one_warning(config, real_mem, caplog):
    real_mem.policy().record_chat(CAREFUL, episode="past", reward=1)
    command = [sys.executable, "-m", "graphmem", "serve", "--port", "0"]
    with subprocess.Popen(command, env=os.environ | environment(config), stderr=subprocess.PIPE) as server:
        try:
            remote = connect(server.stderr.readline().decode().split()[1].rstrip(",")).policy()
            agents = [framework(remote, **PATIENT) for framework in FRAMEWORKS]
            agents[0].on_refund = lambda: (server.kill(), server.wait())
            assert [agent.say(REQUEST, mode) for agent in agents for mode in MODES] == [ANSWER] * 9
        finally:
            server.kill()
    assert START in str(agents[0].seen[0]) and START not in str([agent.seen for agent in agents[1:]])
    assert ["does not answer" in warning for warning in warnings(caplog)] == [True] * 3


@each_framework
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_slow_memory_is_not_waited_for_and_still_gets_the_turns(framework, mode, policy, caplog):
    released = threading.Event()

    class Slow:
        def __getattr__(self, name):
            return lambda *given, **named: released.wait(60) and getattr(policy, name)(*given, **named)

    agent, before = framework(Slow(), timeout=0.01), set(threading.enumerate())
    assert agent.say(REQUEST, mode) == ANSWER
    released.set()
    for thread in set(threading.enumerate()) - before:
        if thread.name == "graphmem-adapter":
            thread.join()
    assert START not in str(agent.seen) and actions(policy.episode(THREAD)) == TURNS
    assert ["did not answer within 0.01 s" in warning for warning in warnings(caplog)] == [True]


@each_framework
def test_a_memory_in_place_of_a_policy_is_refused_at_once(framework, mem):
    with pytest.raises(InvalidInputError, match=r"memory\.policy"):
        framework(mem)


def test_turns_stop_waiting_for_a_memory_that_hangs_and_wait_again_once_it_is_back():
    gates = [threading.Event() for _ in range(4)]

    class Gated:
        def advise(self, messages, *, episode, **options):
            return gates[int(episode)].wait(60) and "Look first."

    adviser = Adviser(Gated(), 0.05, None, None)
    hung = [adviser.advise([], Run(turn), None) for turn in "01"]
    assert [each.wait() for each in hung] == ["", ""]
    adviser._timeout = 60
    assert [adviser.advise([], Run("2"), None).wait() for _ in range(3)] == [""] * 3
    for gate in gates[:2]:
        gate.set()
    while len(adviser._calls) > 3:
        time.sleep(0.001)
    # The three that nobody waited for are still under way, but they are not late.
    threading.Timer(0.02, gates[3].set).start()
    assert adviser.advise([], Run("3"), None).wait() == "Look first."
    gates[2].set()
