"""Seeded logs with cycles, chance, dead ends, unfinished steps and keys."""

import random
from datetime import UTC, datetime, timedelta

from graphmem import Step
from graphmem.records.steps import new_id

START = datetime(2024, 1, 1, tzinfo=UTC)


def random_steps(seed, count=60, states=10, rewards=(-3, -1, 0, 0, 0.5, 2), chance=True):
    draw = random.Random(seed)

    def state(number):
        return (
            (f"room {number} at {draw.random()}", f"k{number}")
            if number % 5 == 4
            else (f"room {number}", None)
        )

    steps = []
    for i in range(count):
        here, action = draw.randrange(states), draw.choice("abc")
        luck = draw if chance else random.Random(f"{here} {action}")
        text, key = state(here)
        next_text, next_key = state(luck.randrange(states * 5 // 4)) if luck.random() < 0.8 else (None, None)
        steps.append(
            Step(
                text,
                action,
                luck.choice(rewards),
                state_key=key,
                next_state=next_text,
                next_state_key=next_key,
                terminated=luck.random() < 0.1,
                truncated=luck.random() < 0.1,
                episode=draw.choice([None, "e", "f"]) if chance else None,
                id=f"{seed}/{i}",
                created_at=START + timedelta(days=draw.uniform(0, 30)),
            )
        )
    return steps


def run(*steps):
    """One whole episode, with an id of its own."""
    episode = new_id()
    return [Step(*step, episode=episode, terminated=n == len(steps)) for n, step in enumerate(steps, 1)]


def chain(*hops, episode=None, terminated=True):
    """Steps from (state, action, reward) hops, each leading to the next one's state."""
    nexts = [hop[0] for hop in hops[1:]] + [None]
    return [
        Step(*hop, next_state=next, episode=episode, terminated=terminated and next is None)
        for hop, next in zip(hops, nexts, strict=True)
    ]
