"""The verbs that ask a policy: `best`, `plan`, `predecessors`, `stats` and `analyze`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from graphmem import checks
from graphmem.cli.options import Json, PolicyName, asks
from graphmem.cli.stores import StoreOrServer, require_policy
from graphmem.cli.terminal import (
    figure,
    note,
    print_json,
    print_paragraphs,
    print_table,
    progress_bar,
    say,
)
from graphmem.errors import InvalidInputError
from graphmem.records.figures import counted
from graphmem.records.question import Question

if TYPE_CHECKING:
    from graphmem import AgentMemory, RemoteMemory

_ACTIONS_SHOWN = 20
_NO_ADVICE = "No advice: nothing like this has been recorded in this policy."
_STOPS = {
    "end": "It reaches the end.",
    "dead_end": "It stops where nobody recorded what followed.",
    "loop": "It stops because it would go round in a loop.",
    "limit": "It goes on past the limit on steps.",
    "goal": "It reaches the goal.",
}


@asks()
def best(
    question: Question,
    policy: PolicyName = "default",
    as_json: Json = False,
    *,
    store: StoreOrServer,
) -> None:
    """Rank the actions in a state, best first. In a policy of lessons, retrieve the best lessons."""
    with store.reach(create=False) as memory:
        require_policy(memory, policy)
        if (info := memory.policy(policy).info()) and info.kind == "experience":
            if question.state is None or question != Question(question.state):
                raise InvalidInputError("Lessons are recalled by a text alone: leave out the other options.")
            _recall(memory, policy, question.state, as_json=as_json)
            return
        ranked = memory.policy(policy).rank_actions(question)
        # While the memory is open, these come from the graph that it has built already.
        records = [{"earned": advice.earned, "episodes": advice.episodes} for advice in ranked]
        why_not = None if ranked else memory.policy(policy).why_no_plan(question)
    if not ranked:
        _note_no_advice(why_not)
    if as_json:
        print_json([asdict(advice) | record for advice, record in zip(ranked, records, strict=True)])
    elif ranked:
        print_table(
            ["action", "value", "+/-", "downside", "earned", "episodes", "from"],
            [
                (
                    a.action,
                    a.value,
                    a.std_error,
                    a.downside,
                    a.earned,
                    a.episodes,
                    "this state" if a.exact else f"similar ({a.similarity:.2f})",
                )
                for a in ranked
            ],
        )
        note("value: the return with the best choices after it. earned: what the logged agent really got.")
        note("downside: the mean of the worst tenth of the returns to expect.")
        note("The order also weighs how sure each value is, and how similar its states are.")


def _note_no_advice(reason: str | None) -> None:
    note(f"No advice: {reason[0].lower()}{reason[1:]}" if reason else _NO_ADVICE)


def _recall(memory: "AgentMemory | RemoteMemory", policy: str, intent: str, *, as_json: bool) -> None:
    lessons = memory.experience.retrieve(intent, policy=policy)
    if not lessons:
        note(_NO_ADVICE)
    if as_json:
        print_json(lessons)
    elif lessons:
        print_table(
            ["experience", "q", "uses", "similarity", "intent"],
            [
                (lesson.experience, lesson.q, lesson.uses, lesson.similarity, lesson.intent)
                for lesson in lessons
            ],
        )


@asks()
def plan(
    question: Question,
    goal: Annotated[
        str | None, typer.Option("--goal", metavar="TEXT", help="Find the best route to this state.")
    ] = None,
    max_steps: Annotated[int, typer.Option("--max-steps", metavar="N", help="Stop after N steps.")] = 50,
    policy: PolicyName = "default",
    as_json: Json = False,
    *,
    store: StoreOrServer,
) -> None:
    """Show the best actions from a state, in order, or the best route from there to a goal."""
    with store.reach(create=False) as memory:
        require_policy(memory, policy)
        found = memory.policy(policy).plan(question, goal=goal, max_steps=max_steps)
        if found is None:
            _note_no_advice(memory.policy(policy).why_no_plan(question, goal=goal))
    if as_json:
        print_json(found)
    elif found and not found.steps:
        say("That is the goal already.")
    elif found:
        print_table(
            ["", "state", "action", "reward", "value", "chance", "seen"],
            [
                (number, move.state, move.action, move.mean_reward, move.value, move.probability, move.count)
                for number, move in enumerate(found.steps, 1)
            ],
        )
        say()
        downside = "" if found.downside is None else f", downside {figure(found.downside)}"
        chance = "this very path has a chance of" if goal is None else "the chance of arriving is"
        stop = _STOPS[found.stop_reason]
        say(f"Value {figure(found.value)}{downside}; {chance} {found.probability:.0%}. {stop}")
        if not found.exact:
            say("It borrows from similar states.")
        if found.stop_reason == "goal" and found.steps[-1].next_state != goal:
            say(f"It ends at {checks.quoted(found.steps[-1].next_state)}.")


@asks(without=["valid_actions", "horizon"])
def predecessors(
    question: Question,
    depth: Annotated[int, typer.Option("--depth", metavar="N", help="Go back N steps.")] = 1,
    limit: Annotated[int, typer.Option("--limit", metavar="N", help="The most moves to show.")] = 50,
    policy: PolicyName = "default",
    as_json: Json = False,
    *,
    store: StoreOrServer,
) -> None:
    """Show the recorded moves that lead to a state, commonest first."""
    with store.reach(create=False) as memory:
        require_policy(memory, policy)
        moves = memory.policy(policy).predecessors(question, depth, limit=limit)
    if as_json:
        print_json(list(moves))
    elif moves:
        print_table(
            ["back", "from", "action", "to", "share", "seen"],
            [(m.depth, m.state, m.action, m.next_state, m.probability, m.count) for m in moves],
        )
    if moves.truncated:
        note(f"There are more than these {len(moves):,}. Raise --limit to see them.")
    elif not moves:
        note("No recorded step leads to a state like this.")


def stats(
    policy: PolicyName = "default",
    as_json: Json = False,
    *,
    store: StoreOrServer,
) -> None:
    """Show a policy's size, its rewards for each action, and whether its analysis is current."""
    with store.reach(create=False) as memory:
        require_policy(memory, policy)
        found, policies = memory.policy(policy).statistics(), memory.policies()
    if as_json:
        print_json(asdict(found) | {"policies": policies})
        return
    sizes = [counted(found.total, "step"), counted(found.episodes, "episode")]
    sizes += [counted(found.states, "state"), counted(found.unique_actions, "action")]
    has_lessons = found.kind == "experience"
    held = counted(found.total, "lesson") if has_lessons else ", ".join(sizes)
    say(f"Policy {checks.quoted(policy)}: {held}.")
    mean, least, most = map(figure, (found.avg_reward, found.min_reward, found.max_reward))
    say(f"{'Utility' if has_lessons else 'Reward per step'}: {mean} on average, from {least} to {most}.")
    if status := found.analysis:
        say(f"The analysis is {status}{'.' if status == 'current' else ': run `graphmem analyze`.'}")
    if others := [checks.quoted(name) for name in policies if name != policy]:
        say(f"Other policies: {', '.join(others)}.")
    if found.actions and not has_lessons:
        commonest = sorted(found.actions.items(), key=lambda item: -item[1]["count"])
        say()
        print_table(
            ["action", "count", "mean reward", "lowest", "highest"],
            [
                (action, of["count"], of["avg_reward"], of["min_reward"], of["max_reward"])
                for action, of in commonest[:_ACTIONS_SHOWN]
            ],
        )
        if len(commonest) > _ACTIONS_SHOWN:
            say(f"And {len(commonest) - _ACTIONS_SHOWN:,} rarer ones, which --json lists.")


def analyze(
    group_by: Annotated[
        str | None,
        typer.Option(
            "--group-by",
            metavar="KEY",
            help="A context item, such as task_id. Episodes that share it are held out together.",
        ),
    ] = None,
    policy: PolicyName = "default",
    as_json: Json = False,
    *,
    store: StoreOrServer,
) -> None:
    """Test the advice on held-out episodes, choose the best model, and say how far to trust it."""
    group_by = checks.optional_name("--group-by", group_by)
    with store.reach(create=False) as memory:
        require_policy(memory, policy)
        with progress_bar() as progress:
            analysis = memory.policy(policy).analyze(group_by=group_by, progress=progress)
    if as_json:
        print_json(analysis)
    else:
        print_paragraphs(analysis.findings)
