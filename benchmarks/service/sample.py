"""A store with some of everything in it, and calls that read or write each part."""

import io
import random
from datetime import UTC, datetime, timedelta

import graphmem
from graphmem import Step
from tests.support import coding, spans
from tests.support.chats import CAREFUL, HASTY, call, reply, result, user

ROOMS = [f"the robot is in room {number}" for number in range(12)]
BANNED = "wait"


def planner_steps(count, seed=0):
    draw = random.Random(seed)
    return [
        Step(
            f"{draw.choice(ROOMS)}, with {draw.randrange(count // 20)} parcels",
            draw.choice(["left", "right", "wait"]),
            draw.uniform(-1, 1),
            state_key=f"dock {number % 3}" if number % 7 == 0 else None,
            valid_actions=["left", "right", "wait"] if number % 2 else None,
            terminated=number % 5 == 4,
            episode=f"walk-{number // 5}",
            id=f"step-{number}",
            context={"site": number % 4},
        )
        for number in range(count)
    ]


def fill(memory):
    robot, shop = memory.policy("robot"), memory.policy("shop")
    robot.configure(half_life=timedelta(days=30))
    robot.record_steps(planner_steps(100))
    robot.episode("walk-3").finish(5)
    for number in range(3):
        memory.experience.write(f"refund my order {number}", "Find the order first.", id=f"lesson-{number}")
    memory.experience.feedback(["lesson-0"], 1, request_id="once")
    shop.configure(holdout=0.3)
    failing = [
        *HASTY[:2],
        result("Error: no such order"),
        reply("Sorry. " * 1500),
        user("Why?"),
        call("look"),
    ]
    for number in range(15):
        chat = (CAREFUL, HASTY, failing)[number % 3]
        shop.advise(chat[:3], episode=f"chat-{number}", lessons="experience", context={"model": number % 2})
        shop.record_chat(chat, episode=f"chat-{number}", reward=float(chat is CAREFUL) if number else None)
    for trace in range(1, 5):
        memory.record_traces(
            spans.request(spans.traced(trace=trace, session=f"traced-{trace}")), policy="shop"
        )
    coding.record(coder := memory.policy("coder"), user("Never use pip here."), *coding.MENDED, times=3)
    robot.teach("Keep to the left.")
    robot.ban(BANNED)
    shop.teach("Ask for a photo.", when="Please refund my order", context={"model": 1})
    shop.forget(episodes=["chat-14"])
    for policy in (shop, coder):
        policy.learn()
    for policy in (robot, shop):
        policy.analyze()
    robot.episode("walk-9").delete()


def rules(memory):
    """The owner's rules by their policy, less their times."""
    listed = ((name, rule) for name in ("robot", "shop") for rule in memory.policy(name).rules())
    return sorted(repr((name, r.id, r.kind, r.text, r.action, r.when, r.context)) for name, r in listed)


def calls(memory, folder):
    """By name. Those that write come last."""
    robot, shop, asked = memory.policy("robot"), memory.policy("shop"), "the robot is in room 3"
    coder = memory.policy("coder")
    later = spans.request(spans.traced([*CAREFUL, user("Thanks"), reply()], trace=2, session="traced-2"))
    return {
        "list_policies": memory.list_policies,
        "check_ready": memory.check_ready,
        "rank_actions": lambda: [(a.earned, a.evidence) for a in robot.rank_actions(asked)],
        "explain": lambda: robot.explain(state_key="dock 1"),
        "plan": lambda: robot.plan(asked),
        "act": lambda: robot.episode("walk-1").act(asked, ["left", "right"], explore=True),
        "statistics": robot.statistics,
        "to_networkx": robot.to_networkx,
        "analysis": lambda: (robot.analysis(), shop.analysis()),
        "search": lambda: memory.reward.search(asked),
        "get_best_action": lambda: memory.reward.get_best_action(asked, "robot"),
        "get_top_rewards": lambda: memory.reward.get_top_rewards(100, "robot"),
        "successors": lambda: memory.reward.get_successor_states("step-0", depth=5),
        "lessons": lambda: memory.experience.retrieve("refund my order"),
        "explain a chat": lambda: shop.explain(messages=CAREFUL[:3]),
        "judge": lambda: shop.judge(HASTY),
        "report": lambda: (robot.report().to_html(), shop.report(by="model").to_html()),
        "map": lambda: (robot.map(), shop.map()),
        "find_episodes": lambda: shop.find_episodes(text="lamp"),
        "transcript": lambda: [shop.transcript(id) for id in ("chat-1", "chat-2", "traced-1")],
        "rules": lambda: (robot.rules(), shop.rules()),
        "learned lessons": lambda: (shop.lessons(), coder.lessons(to_share=True)),
        "warn": lambda: coder.explain(messages=[user("Test it"), *coding.MISSING], context=coding.HERE),
        "export": lambda: graphmem.export_file(memory, io.BytesIO()),
        "export a table": lambda: graphmem.export_file(memory, io.BytesIO(), format="csv"),
        "backup": lambda: graphmem.backup_store(memory, folder / "backup.db"),
        "record_steps": lambda: robot.record_steps([Step("a new room", "left", episode="walk-1")]),
        "finish": lambda: shop.episode("chat-0").finish(1),
        "advise": lambda: shop.advise([*HASTY, user("No")], episode="chat-4", lessons="experience"),
        "record_traces": lambda: memory.record_traces(later, policy="shop"),
        "feedback": lambda: memory.experience.feedback(["lesson-0", "lesson-1"], 0),
        "teach": lambda: (shop.drop_rule(shop.teach("Be brief.").id), shop.ban("send_voucher")),
        "learn": lambda: (shop.learn(), coder.learn()),
        "rename_action": lambda: shop.rename_action("look", "see"),
        "unforget": lambda: shop.unforget("chat-14"),
        "patch": lambda: memory.reward.patch("step-7", outcome="it worked"),
        "analyze": lambda: (robot.analyze(), shop.analyze()),
        "delete_where": lambda: robot.delete_where(context={"site": 1}),
        "forget": lambda: shop.forget(before=datetime(2025, 1, 1, tzinfo=UTC)),
        "reembed": memory.reembed,
        "delete": robot.delete,
    }
