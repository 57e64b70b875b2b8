import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from graphmem import AgentMemory, MemoryConfig, Step
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of

ROUNDS = 15


def race(config, barrier, worker):
    barrier.wait()
    with AgentMemory(config, WordEmbedder()) as mem:
        mem.experience.write("intent", "lesson", 0, id="lesson")
        barrier.wait()
        for round in range(ROUNDS):
            mem.record_reward(f"state {round}", "a", 1, id=f"same {round}")
            mem.experience.feedback(["lesson"], 1, alpha=0.01, request_id=f"same {round}")
            mem.experience.feedback(["lesson"], 1, alpha=0.01)
            mem.policy("shared").episode("e").record(f"worker {worker}", "a")


def test_racing_processes_lose_and_double_nothing(config):
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(4, context) as pool:
        barrier = manager.Barrier(4, timeout=120)
        list(pool.map(race, [config] * 4, [barrier] * 4, range(4)))
    with AgentMemory(config, WordEmbedder()) as mem:
        assert mem.reward.get_policy_summary()["total"] == ROUNDS
        (lesson,) = mem.experience.retrieve("intent")
        assert (lesson.uses, lesson.q) == (5 * ROUNDS, pytest.approx(1 - 0.99 ** (5 * ROUNDS)))
        steps = mem.policy("shared").episode("e").steps()
        assert [step.index for step in steps] == list(range(4 * ROUNDS))
        assert len(mem.reward.get_successor_states(steps[0].id, depth=999)) == len(steps) - 1


def test_each_thread_reads_its_own_writes(mem, policy):
    def work(worker):
        for round in range(1, 11):
            policy.record_steps([Step(f"worker {worker}", "a", 1)])
            assert policy.best_action(f"worker {worker}").count == round
            assert mem.reward.delete(mem.record_reward(f"passing {worker}", "b", 1).id)
            assert policy.best_action(f"worker {worker} again").action == "a"

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    assert mem.reward.get_policy_summary()["total"] == 60


def test_tables_stay_within_their_memory_bound(tmp_path):
    with AgentMemory(MemoryConfig(path=tmp_path / "m.db", cache_mb=1), WordEmbedder()) as mem:
        for number in [*range(40), 0]:
            policy = mem.policy(f"p{number}")
            policy.record_steps(Step(f"{'long ' * 400} {i}", "a", number) for i in range(20))
            assert policy.best_action(f"{'long ' * 400} 7").value == number
        assert len(core_of(mem).views) < 30
        assert core_of(mem).views.nbytes <= 2**20
