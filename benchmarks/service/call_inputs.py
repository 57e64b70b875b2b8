"""The part of `inputs` for Python's calls on lessons and rules, which no schema shields from wrong types."""

from graphmem import GraphmemError
from tests.support.chats import CAREFUL

HERE = {"user": "me", "project": "shop"}
# By the call's name, arguments that it takes.
OF_A_POLICY = {
    "teach": {"text": "Be brief.", "when": "refund", "context": HERE},
    "ban": {"action": "send_voucher", "when": "refund", "context": HERE},
    "drop_rule": {"id": "0" * 12},
    "rename_action": {"old": "look", "new": "see"},
    "lessons": {"status": "trial", "to_share": True, "limit": 2, "after": "lesson-0"},
    "unforget": {"episode": "chat-14"},
    "configure": {"lessons": "experience", "success": 0.5, "user_key": "user", "project_key": "project"},
    "advise": {"messages": CAREFUL[:3], "episode": "asked", "context": HERE, "lessons": "experience"},
    "preview": {"messages": CAREFUL[:3], "valid_actions": ["refund"], "context": HERE},
    "corrections": {"context": HERE, "limit": 2},
    "groups": {"by": "model"},
}
OF_EXPERIENCE = {
    "write": {"intent": "refund", "experience": "Ask first.", "initial_q": 0.5, "context": HERE},
    "retrieve": {"intent": "refund", "top_k_q": 2, "context": HERE},
}


def calls(memory):
    """For each call, its name, its function and arguments that it takes."""
    for holder, table in ((memory.policy("shop"), OF_A_POLICY), (memory.experience, OF_EXPERIENCE)):
        yield from ((name, getattr(holder, name), arguments) for name, arguments in table.items())


def trial(inputs, function, arguments):
    name = inputs.choice(list(arguments))
    given = arguments | {
        name: inputs.choice([inputs.mutated(arguments[name])] * 4 + [b"a", object(), {1: 2}])
    }
    try:
        function(**given)
    except GraphmemError:
        return False, None
    except Exception as error:
        return False, f"{error!r:.200} for {name}={given[name]!a:.600}"
    return True, None
