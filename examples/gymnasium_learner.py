"""An agent learns Gymnasium's CliffWalking from nothing, and plots its learning curve.

    python examples/gymnasium_learner.py

It needs the `examples` extra. Each step costs 1 and a fall costs 100, so the best walk earns -13.
"""

import argparse
import tempfile
from pathlib import Path

import gymnasium
from matplotlib.figure import Figure
from rich.progress import track

from graphmem import AgentMemory, MemoryConfig

ACTIONS = ["up", "right", "down", "left"]
BEST_RETURN = -13


def describe(position):
    row, column = divmod(int(position), 12)
    return f"walker at row {row} column {column}"


def play(env, episode, *, explore, seed):
    """Act and record until the walk ends or runs out of time. Gives its return."""
    position, _ = env.reset(seed=seed)
    total = 0
    while True:
        state = describe(position)
        action = episode.act(state, ACTIONS, explore=explore, seed=seed)
        if action is None:  # No advice, and not exploring.
            action = ACTIONS[0]
        position, reward, terminated, truncated, _ = env.step(ACTIONS.index(action))
        episode.record(
            state, action, reward, next_state=describe(position), terminated=terminated, truncated=truncated
        )
        total += reward
        if terminated or truncated:
            return total


def plot(returns, path):
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(range(1, len(returns) + 1), returns, marker=".", label="while exploring")
    axes.axhline(BEST_RETURN, color="grey", linestyle="--", label="the best possible")
    axes.set(title="CliffWalking, learned from nothing", xlabel="episode", ylabel="return", yscale="symlog")
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=120)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--episodes", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", default="learning-curve.png", help="where to save the curve")
    options = parser.parse_args(arguments)

    env = gymnasium.make("CliffWalking-v1", max_episode_steps=200)
    with (
        tempfile.TemporaryDirectory() as folder,
        AgentMemory(MemoryConfig(path=Path(folder, "cliff.db"))) as memory,
    ):
        policy = memory.policy("cliff")
        returns = [
            play(env, policy.episode(), explore=True, seed=options.seed)
            for _ in track(range(options.episodes), description="Learning")
        ]
        final = play(env, policy.episode(), explore=False, seed=options.seed)
    plot(returns, options.plot)
    print(f"After {options.episodes} episodes it earns {final}; the best possible is {BEST_RETURN}.")
    print(f"The learning curve is in {options.plot}.")


if __name__ == "__main__":
    main()
