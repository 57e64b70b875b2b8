"""What every adapter promises."""

import itertools
import os
import subprocess
import sys
import threading
import time

import pytest

from graphmem import InvalidInputError, aconnect, connect
from graphmem.integrations._adviser import Adviser
from tests.support.chats import REFUND, actions
from tests.support.frameworks import ANSWER, FRAMEWORKS, INSTRUCTIONS, MODES, THREAD
from tests.support.stores import environment

REQUEST, TURNS, HEADING = REFUND["content"], ["find_order", "refund", "respond"], "From past runs"
# So that a busy machine is not taken for a slow memory.
PATIENT = {"timeout": 60}

each_framework = pytest.mark.parametrize("framework", FRAMEWORKS)


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.name == "graphmem"]


@each_framework
@pytest.mark.parametrize("mode", MODES)
def test_each_turn_is_stored_and_advised_at_the_prompts_end_alone(framework, mode, remote, policy, caplog):
    agent = framework(remote, **PATIENT)
    assert agent.say(REQUEST, mode) == ANSWER
    assert actions(policy.episode(THREAD)) == TURNS
    first, second, _ = agent.seen
    assert first[:-1] == [("system", INSTRUCTIONS), ("user", REQUEST)] == second[:2]
    assert first[-1][0] == "user" and "next called `find_order`" in first[-1][1]
    assert "next called `refund`" in second[-1][1] and HEADING not in str(second[:-1])

    agent.say("And the other lamp too", mode)
    steps = policy.episode(THREAD).steps()
    assert [step.action for step in steps] == TURNS * 2
    assert steps[1].state == f"User: {REQUEST}\nTool result: one order, paid"
    assert REQUEST in agent.history() and HEADING not in agent.history() + str(steps)
    assert warnings(caplog) == []


@each_framework
def test_with_kept_advice_each_request_starts_with_the_whole_one_before(framework, remote, policy):
    agent = framework(remote, keep_advice=True, **PATIENT)
    for text in (REQUEST, "And the other lamp too"):
        agent.say(text)
    assert all(later[: len(earlier)] == earlier for earlier, later in itertools.pairwise(agent.seen))
    assert str(agent.seen[-1]).count(HEADING) > 2
    assert HEADING not in agent.history() + str(policy.episode(THREAD).steps())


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


def test_killing_the_server_costs_each_agent_its_advice_and_one_warning(config, real_mem, caplog):
    real_mem.policy().record_chat([REFUND, ("ai", "Sorry.")], episode="past", reward=1)
    command = [sys.executable, "-m", "graphmem", "serve", "--port", "0"]
    with subprocess.Popen(command, env=os.environ | environment(config), stderr=subprocess.PIPE) as server:
        try:
            remote = connect(server.stderr.readline().decode().split()[1].rstrip(",")).policy()
            agents = [framework(remote, **PATIENT) for framework in FRAMEWORKS]
            agents[0].on_refund = lambda: (server.kill(), server.wait())
            assert [agent.say(REQUEST, mode) for agent in agents for mode in MODES] == [ANSWER] * 9
        finally:
            server.kill()
    assert HEADING in str(agents[0].seen[0]) and HEADING not in str([agent.seen[2:] for agent in agents])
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
    assert HEADING not in str(agent.seen) and actions(policy.episode(THREAD)) == TURNS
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
    hung = [adviser.advise([], turn, None) for turn in "01"]
    assert [each.wait() for each in hung] == ["", ""]
    adviser._timeout = 60
    assert [adviser.advise([], "2", None).wait() for _ in range(3)] == [""] * 3
    for gate in gates[:2]:
        gate.set()
    while len(adviser._due) > 3:
        time.sleep(0.001)
    # The three that nobody waited for are still under way, but they are not late.
    threading.Timer(0.02, gates[3].set).start()
    assert adviser.advise([], "3", None).wait() == "Look first."
    gates[2].set()
