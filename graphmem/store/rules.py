"""The owner's rules as they are stored: each as one of its policy's settings, in JSON.

Every call reads its policy's head, so a rule holds from the next call in every process, at no further cost.
"""

import json
import re
from datetime import datetime
from functools import lru_cache
from typing import Any

from graphmem import checks
from graphmem.chats.credentials import Credentials
from graphmem.errors import DamagedStoreError, InvalidInputError
from graphmem.records.identity import digest
from graphmem.records.lessons import Rule, RuleKind
from graphmem.store.documents import Head
from graphmem.store.soundness import UNSOUND, require

MOST_RULES = 1000
LONGEST = 4000

_PREFIX = "rule:"
# A key is known by either of its parts, so that damage to the other cannot hide its rule.
_KEY = re.compile(rf"{_PREFIX}|.{{{len(_PREFIX)}}}[0-9a-f]{{12}}$", re.DOTALL)


def new_rule(kind: RuleKind, said: object, when: object, context: object, created_at: datetime) -> Rule:
    """A checked rule, whose text or action is `said`. The same rule always gets the same id."""
    field = "text" if kind == "teach" else "action"
    words = _limited(field, checks.text(field, said))
    words = Credentials().text(words.strip()) if kind == "teach" else words
    scope = None if when is None else Credentials().text(_limited("when", checks.text("when", when)).strip())
    items = json.loads(_limited("context", checks.context_json(context)))
    return Rule(
        id=_id_of(kind, words, scope, items),
        kind=kind,
        text=words if kind == "teach" else None,
        action=words if kind == "ban" else None,
        when=scope,
        context=items,
        created_at=created_at,
    )


def _id_of(kind: RuleKind, words: str | None, when: str | None, context: dict[str, Any]) -> str:
    return f"{digest('rule', kind, json.dumps([words, when, context], sort_keys=True)) % 2**48:012x}"


def _limited(field: str, text: str) -> str:
    if len(text) > LONGEST:
        raise InvalidInputError(
            f"A rule's {field} may have {LONGEST:,} characters, and this has {len(text):,}.", field=field
        )
    return text


def key_of(id: str) -> str:
    return _PREFIX + id


def to_fields(rule: Rule) -> dict[str, Any]:
    """The rule as JSON data, as a store and an export have it."""
    named = {name: getattr(rule, name) for name in ("id", "kind", "text", "action", "when", "context")}
    return named | {"created_at": rule.created_at.isoformat()}


def as_setting(rule: Rule) -> dict[str, str]:
    return {key_of(rule.id): json.dumps(to_fields(rule), ensure_ascii=False)}


def rules_of(head: Head | None) -> list[Rule]:
    """The policy's rules, the oldest first."""
    if head is None:
        return []
    try:
        rules = [_parsed(key, text) for key, text in head.settings.items() if _KEY.match(key)]
    except UNSOUND:
        raise DamagedStoreError(
            f"A rule of {checks.quoted(head.policy)} is damaged. {DamagedStoreError.CURE}."
        ) from None
    return sorted(rules, key=lambda rule: (rule.created_at, rule.id))


@lru_cache(maxsize=2 * MOST_RULES)
def _parsed(key: str, text: str) -> Rule:
    """The id is a digest of the rule, and so serves as its checksum."""
    stored = json.loads(text)
    kind: RuleKind = {"teach": "teach", "ban": "ban"}[stored["kind"]]  # type: ignore[assignment]
    rule = Rule(
        id=checks.name("id", stored["id"]),
        kind=kind,
        text=checks.text("text", stored["text"]) if kind == "teach" else None,
        action=checks.text("action", stored["action"]) if kind == "ban" else None,
        when=checks.optional_text("when", stored["when"]),
        context=checks.instance("context", stored["context"], dict),
        created_at=checks.moment("created_at", datetime.fromisoformat(stored["created_at"])),
    )
    require(
        key == key_of(rule.id) and rule.id == _id_of(kind, rule.text or rule.action, rule.when, rule.context)
    )
    return rule
