"""`graphmem demo`: a quick fix that pays now and costs later, and a chat agent's costly habit."""

import json
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from graphmem.cli.demo_chats import POLICY, record_demo_chats
from graphmem.cli.options import flag
from graphmem.cli.serve import Host, Port
from graphmem.cli.terminal import note, print_paragraphs, print_table, say
from graphmem.config import MemoryConfig
from graphmem.errors import EmbedderError
from graphmem.extras import needing
from graphmem.records import figures
from graphmem.records.figures import counted
from graphmem.records.policy_report import Report
from graphmem.records.steps import Advice, Plan, Step

if TYPE_CHECKING:
    from graphmem.api.memory import AgentMemory

QUESTION = "Checkout broke right after today's deployment"
QUERY = f'{{ plan(state: "{QUESTION}") {{ value steps {{ action }} }} }}'


def demo(
    serve: Annotated[bool, flag("--serve/--no-serve", help="Serve the demo after printing.")] = True,
    host: Host = None,
    port: Port = None,
) -> None:
    """Try graphmem on a small on-call log and some generated chats, in a temporary store."""
    from graphmem.server.config import ServerConfig

    if serve:
        with needing("server", "graphmem demo"):
            from graphmem.server.http.runner import serve_memory
    from graphmem.api.memory import AgentMemory

    config = ServerConfig.from_env(host=host, port=port, workers=1, log_requests=False) if serve else None
    with (
        TemporaryDirectory(prefix="graphmem-demo-") as folder,
        AgentMemory(MemoryConfig.from_env(path=Path(folder, "demo.db"), create=True)) as memory,
    ):
        note("Loading the embedding model. A first run downloads it.")
        steps = demo_steps()
        memory.policy().record_steps(steps)
        _tell(memory, steps)
        record_demo_chats(memory.policy(POLICY))
        _tell_of_chats(memory.policy(POLICY).report())
        if config:
            for name in memory.policies():
                memory.policy(name).analyze()  # For the explorer's "Can I trust this?".
            memory.policy(POLICY).learn()
            serve_memory(memory, config, on_listening=_invite)


def demo_steps() -> list[Step]:
    lines = files("graphmem.cli").joinpath("demo_episodes.jsonl").read_text("utf-8").splitlines()
    return [Step(**json.loads(line)) for line in lines]


def _tell(memory: "AgentMemory", steps: list[Step]) -> None:
    policy = memory.policy()
    plan, hasty = policy.plan(QUESTION), policy.best_action(QUESTION, horizon=1)
    if plan is None or hasty is None:
        raise EmbedderError("This embedding model finds nothing like the demo's question. Try the default.")

    say()
    say(f"The store holds {counted(len({s.episode for s in steps}), 'on-call incident')} (model-written).")
    say(f'A new alert:  "{QUESTION}"')
    say(f'Most similar: "{plan.steps[0].state}"')
    say()
    print_table(
        ["action", "reward at once", "value in the end", "tries"],
        [
            (a.action, f"{a.mean_reward:+14.1f}", f"{a.value:+16.1f}", a.count)
            for a in policy.rank_actions(QUESTION)
        ],
    )
    say()
    say(f'By immediate reward, you would "{hasty.action}". Here is how that went last time:')
    _retell(memory, hasty)
    say()
    say(f'graphmem looks ahead, and advises "{plan.steps[0].action}". Its plan:')
    say()
    print_table(
        ["state", "action", "value", "seen"],
        [(move.state, move.action, f"{move.value:+5.1f}", move.count) for move in plan.steps],
    )
    if not _was_taken_whole(plan, steps):
        say()
        say("No one incident took this whole path: graphmem joined them where they met.")


def _tell_of_chats(report: Report) -> None:
    say()
    say(f'It also holds a shop\'s chats, as the policy "{POLICY}". They are made up, by a simulated agent.')
    say()
    habits = (
        f"Its costliest habit: {habit.description}. {figures.of_habit(habit)}" for habit in report.habits[:1]
    )
    print_paragraphs([report.summary, *habits, *figures.of_lift(report)], indent="  ")


def _retell(memory: "AgentMemory", advice: Advice) -> None:
    node = memory.reward.retrieve(advice.evidence[0])
    assert node and node.episode
    for step in memory.policy().episode(node.episode).steps():
        say(f"  {step.reward:+4g}  {step.action}: {step.outcome}")


def _was_taken_whole(plan: Plan, steps: list[Step]) -> bool:
    took = [{s.episode for s in steps if (s.state, s.action) == (m.state, m.action)} for m in plan.steps]
    return bool(set.intersection(*took))


def _invite(url: str) -> None:
    say()
    say(f"Explore the chats at {url}/")
    say(f"and the planner at {url}/#policy=default&view=ask")
    say(f"or paste this at {url}/graphql")
    say()
    say(f"  {QUERY}")
    say()
    note("Ctrl-C stops the server, and removes the demo's store.")
