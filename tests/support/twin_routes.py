"""Small random worlds, and routes, predecessors and downsides on them by NetworkX and by enumeration."""

import random
from collections import Counter, defaultdict
from itertools import product

import numpy as np

from graphmem import Step


def world(seed, *, states=6, chance=False, rewards=(-1, -2, -3, -5), forward=False):
    """Steps between places that share no word. With `forward`, none leads back, and the last ones end."""
    draw, steps = random.Random(seed), []
    for state in range(states):
        for action in draw.sample("abcd", draw.randint(1, 2 if chance else 3)):
            reward = draw.choice(rewards)
            for _ in range(draw.randint(1, 4) if chance else 1):
                to = draw.randrange(state + 1 if forward else 0, states + 1)
                context = {"season": draw.choice(["wet", "dry", "dry"])}
                following = f"p{to}" if to < states else None
                steps.append(Step(f"p{state}", action, reward, next_state=following, context=context))
    return steps


def outcomes(steps):
    """By state and action, the chance of each reward and next state."""
    seen = defaultdict(lambda: defaultdict(Counter))
    for step in steps:
        seen[step.state][step.action][step.reward, step.next_state] += 1
    return {
        state: {
            action: {way: n / ways.total() for way, n in ways.items()} for action, ways in actions.items()
        }
        for state, actions in seen.items()
    }


def allowed(steps, avoid=(), avoid_states=()):
    barred = {(s.state, s.action) for s in steps if s.action in avoid or s.next_state in avoid_states}
    return [step for step in steps if (step.state, step.action) not in barred]


def best_arrival(steps, start, goal):
    """The highest chance of arriving, over every way of choosing one action in each state."""
    rules = {state: actions for state, actions in outcomes(steps).items() if state != goal}
    number, best = {state: n for n, state in enumerate([*rules, goal])}, 0
    for choice in product(*(actions.values() for actions in rules.values())) if start in rules else ():
        flows = np.zeros((len(number), len(number)))
        flows[-1, -1] = 1
        for row, ways in enumerate(choice):
            for (_, to), chance in ways.items():
                if to in number:
                    flows[row, number[to]] += chance
        best = max(best, np.linalg.matrix_power(flows, 2**20)[number[start], -1])
    return best


def returns(rules, choose, state, action, discount):
    """Each return of the action and then those that `choose` gives, with its chance. No way may loop."""
    for (reward, to), chance in rules[state][action].items():
        for later, share in returns(rules, choose, to, choose(to), discount) if to else [(0, 1)]:
            yield reward + discount * later, chance * share


def worst_tenth(weighted):
    total, left = 0, 0.1
    for value, chance in sorted(weighted):
        total, left = total + value * min(chance, left), left - min(chance, left)
    return total / 0.1
