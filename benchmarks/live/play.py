"""One arm's run through a world's tasks."""

import random
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.live.agents import Agent
from benchmarks.live.arms import Memory
from benchmarks.live.texts import Messages, Run, advised_call, exchange, written
from benchmarks.live.world import Task, World


class Played(NamedTuple):
    """A task as it went. For each turn, `turns` has the advice, the call and its result.

    `added` has the tokens that the memory added to each turn's prompt.
    """

    kind: str
    request: str
    is_solved: bool
    turns: list[tuple[str, str, str]]
    added: list[int]
    # Only where the rule of the task's case changes: whether the first rule's last call was advised.
    old_call_advised: bool | None


def play(world: World, agent: Agent, memory: Memory, seed: int, count: int) -> Iterator[Played]:
    for number, task in enumerate(world.tasks(seed, count)):
        yield _play_task(task, agent, memory, f"task-{number}", random.Random(f"{seed} {number}"))


def _play_task(task: Task, agent: Agent, memory: Memory, episode: str, draw: random.Random) -> Played:
    world, (earlier, note) = task.world, memory.examples(task.request)
    pasted = agent.tokens_in(" ".join([*map(_text, earlier), note]).strip())
    messages: Messages = [{"role": "user", "content": task.request}]
    turns, added = [], []
    while not task.is_over:
        advice = memory.advice(messages, episode, [tool.name for tool in task.tools])
        added.append(pasted + agent.tokens_in(advice))
        if (call := agent.choose(task, [*earlier, *_prompt(messages, note, advice)], draw)) is None:
            messages.append({"role": "assistant", "content": "I made no call."})
            break
        result = task.run(call)
        messages += exchange(world, call, result, f"call_{len(task.calls)}")
        turns.append((advice, written(call), result))
    steps = [(call, result) for call, (_, _, result) in zip(task.calls, turns, strict=True)]
    memory.learn(Run(task.request, steps, task.is_solved), messages, episode)
    old_call = task.case.calls(is_changed=False)[-1]
    is_advised = any(old_call in advised_call(world, advice) for advice, _, _ in turns)
    changes = task.case.solution_after_the_change is not None
    return Played(task.kind.name, task.request, task.is_solved, turns, added, is_advised if changes else None)


def _text(message: dict) -> str:
    return message["content"] or " ".join(message["tool_calls"][0]["function"].values())


def _prompt(messages: Messages, note: str, advice: str) -> Messages:
    """The chat with the memory's texts in it. Advice goes where graphmem's adapters put it."""
    prompt = [dict(message) for message in messages]
    prompt[0]["content"] = "\n\n".join(filter(None, [note, f"Task: {prompt[0]['content']}"]))
    prompt[-1]["content"] = "\n\n".join(filter(None, [prompt[-1]["content"], advice]))
    return prompt
