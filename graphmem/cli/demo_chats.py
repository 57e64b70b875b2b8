"""The demo's chats. They are generated: a made-up shop's agent with one bad habit, which heeds advice."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from graphmem.records.chat_steps import steps_from_messages

if TYPE_CHECKING:
    from graphmem.api.policy import Policy

POLICY = "shop (generated)"
_CHATS, _USERS, _DAYS = 300, 120, 21
_LOOK_UP = "find_order"
# For each request: the tool that settles it, and the chance that a careful run is rated well.
_TASKS = {
    "My lamp arrived broken. Can I have my money back?": ("refund", 0.95),
    "I was charged twice for one pair of boots.": ("refund", 0.9),
    "Where is my parcel? It was due on Monday.": ("track_parcel", 0.95),
    "Please send the desk to my new address.": ("change_address", 0.9),
    "The jacket is too small. Could you swap it for a larger one?": ("exchange", 0.9),
    "Your courier damaged my gate, and I want compensation.": ("escalate", 0.6),
}


def record_demo_chats(policy: "Policy") -> None:
    draw, now = random.Random(4), datetime.now(UTC)
    for number in range(_CHATS):
        if number == _CHATS // 15:
            policy.configure(holdout=0.4)
        request, episode = draw.choice(list(_TASKS)), f"ticket-{number + 1}"
        items = {"prompt": "v1" if number < _CHATS // 2 else "v2", "user": f"customer-{number % _USERS + 1}"}
        advice = policy.advise([{"role": "user", "content": request}], episode=episode)
        is_careful = draw.random() < (
            0.95 if _LOOK_UP in advice else 0.3 if items["prompt"] == "v1" else 0.55
        )
        rating = float(draw.random() < _TASKS[request][1] * (1 if is_careful else 0.2))
        began = now - timedelta(days=_DAYS * (1 - number / _CHATS))
        policy.record_steps(
            replace(step, created_at=began, context={**(step.context or {}), **items})
            for step in steps_from_messages(_chat(request, is_careful, draw), rating, episode=episode)
        )


def _chat(request: str, is_careful: bool, draw: random.Random) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = [{"role": "user", "content": request}]

    def call(tool: str, result: str, **arguments: object) -> None:
        calls = [{"function": {"name": tool, "arguments": arguments}}]
        messages.extend([{"role": "assistant", "tool_calls": calls}, {"role": "tool", "content": result}])

    order, tool = f"A{draw.randrange(10_000, 99_999)}", _TASKS[request][0]
    if not is_careful:
        call("send_voucher", "Voucher sent.", amount=draw.choice([5, 10]))
        return [*messages, {"role": "assistant", "content": "Sorry about that! I have sent you a voucher."}]
    if draw.random() < 0.15:
        call(_LOOK_UP, "Error: the session has expired.", customer="me")
        call("sign_in", "Signed in.")
    call(_LOOK_UP, "One order matches. It is paid and shipped.", customer="me")
    if tool == "refund" and draw.random() < 0.3:
        call(tool, "Error: a refund needs a reason.", order_id=order)
    call(
        tool, "Done.", order_id=order, **({"reason": "the customer's complaint"} if tool == "refund" else {})
    )
    return [*messages, {"role": "assistant", "content": f"I have found order {order}, and seen to it."}]
