"""Adding and dropping the owner's rules."""

from collections.abc import Callable, Iterable
from typing import Any

from graphmem.errors import InvalidInputError
from graphmem.records.lessons import Rule
from graphmem.replica.core import Core
from graphmem.store import rules
from graphmem.store.context_items import Items
from graphmem.store.documents import Batch, Head
from graphmem.store.settings import require_kind


def add(core: Core, policy: str, rule: Rule) -> Rule:
    """Store the rule, and give it. If the same is stored already, it gives that one."""

    def attempt() -> Rule:
        require_kind(head := core.store.head(policy), "steps")
        stored = {each.id: each for each in rules.rules_of(head)}
        if rule.id not in stored:
            if len(stored) >= rules.MOST_RULES:
                raise InvalidInputError(f"A policy may have {rules.MOST_RULES:,} rules. Drop one first.")
            core.store.commit(Batch(policy=policy, base=head, kind="steps", settings=rules.as_setting(rule)))
        return stored.get(rule.id, rule)

    return core.retrying(attempt)


def drop(core: Core, policy: str, id: str) -> bool:
    """False if there was no such rule. It drops even one that is damaged."""
    return bool(_drop(core, policy, lambda head: head.settings.keys() & {rules.key_of(id)}, is_erasure=False))


def drop_bans(core: Core, policy: str, action: str) -> None:
    def bans(head: Head) -> list[str]:
        return [rules.key_of(each.id) for each in rules.rules_of(head) if each.action == action]

    _drop(core, policy, bans, is_erasure=False)


def forget_user(core: Core, policy: str, context: dict[str, Any], *, dry_run: bool) -> int:
    """Erase the rules that have those items, of which one names a user. Gives their number."""
    head = core.store.head(policy)
    wanted = set(Items(context).all_digests())
    keys = {
        rules.key_of(r.id) for r in rules.rules_of(head) if wanted.issubset(Items(r.context).all_digests())
    }
    if dry_run or not keys:
        return len(keys)
    return _drop(core, policy, lambda head: head.settings.keys() & keys, is_erasure=True)


def _drop(core: Core, policy: str, chosen: Callable[[Head], Iterable[str]], *, is_erasure: bool) -> int:
    def attempt() -> int:
        head = core.store.head(policy)
        if keys := sorted(chosen(head)) if head else []:
            core.store.commit(Batch(policy=policy, base=head, dropped_settings=keys, removing=is_erasure))
        return len(keys)

    return core.retrying(attempt)
