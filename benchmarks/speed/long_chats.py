"""What one turn costs in a long chat and in a short one, when the agent sends only its latest messages."""

import json
from collections.abc import Callable
from typing import Any

from benchmarks.speed.measure import bound, interleaved
from benchmarks.speed.workload import Run
from graphmem import AgentMemory, Policy

SHORT, LONG = 125, 2000
WINDOW = 10
MOST_RATIO = 1.5

_REQUEST = {"role": "user", "content": "Find out why the nightly build fails, and fix it"}
_RATED_CHATS, _RATED_TURNS = 20, 12


def measure(run: Run) -> None:
    """Time `advise` and `record_chat` on both chats in turn. Each chat has a store of its own."""
    rounds = min(run.rounds, 60)
    for call in (Policy.advise, Policy.record_chat):
        with run.store() as one, run.store() as other, AgentMemory(one) as few, AgentMemory(other) as many:
            policies = {SHORT: few.policy(), LONG: many.policy()}
            # Each chat passes its nominal length halfway through the rounds.
            turns = {str(size): _turn(p, call, size - rounds // 2) for size, p in policies.items()}
            taken = interleaved(rounds, turns, warm=2, burst=5)
            for size, policy in policies.items():
                assert len(policy.episode("live").steps()) == size - rounds // 2 + rounds + 2
        work = f"`{call.__name__}` at turn {LONG:,}, with a window of {WINDOW} turns"
        bound(work, taken[str(LONG)], f"turn {SHORT}", taken[str(SHORT)], MOST_RATIO)


def _turn(policy: Policy, call: Callable[..., object], stored: int) -> Callable[[int], object]:
    """Store some rated chats and a live one of `stored` turns, and give the function that adds a turn."""
    for number in range(_RATED_CHATS):
        policy.record_chat(_messages(0, _RATED_TURNS), episode=f"rated {number}", reward=number % 2)
    policy.record_chat(_messages(0, stored), episode="live")
    return lambda i: call(policy, _messages(stored + i + 1 - WINDOW, stored + i + 1), episode="live")


def _messages(start: int, stop: int) -> list[dict[str, Any]]:
    """The request, and the turns from `start` up to `stop` with their results."""
    messages: list[dict[str, Any]] = [_REQUEST]
    for turn in range(start, stop):
        function = {"name": f"tool_{turn % 7}", "arguments": json.dumps({"path": f"src/part_{turn}.py"})}
        messages += [
            {"role": "assistant", "tool_calls": [{"id": f"call_{turn}", "function": function}]},
            {"role": "tool", "tool_call_id": f"call_{turn}", "content": f"Part {turn} has {turn % 13} tests"},
        ]
    return messages
