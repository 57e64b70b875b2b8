"""The owner's rules in a text for a prompt."""

import re
from collections.abc import Collection

from graphmem.records.question import Question
from graphmem.replica.rules_in_force import in_force, rules_for
from graphmem.replica.stored_log import StoredLog

_HEADING = "Rules from the owner, which always come first:"


def taught(log: StoredLog, question: Question) -> list[str]:
    """The texts of the rules that hold for the question, the oldest first."""
    rules = in_force(log, question, rules_for(log.snapshot.head, "teach", question.context))
    return list(dict.fromkeys(str(rule.text) for rule in rules))


def section(rules: list[str]) -> list[str]:
    """The lines that show those rules. They are the owner's own words, so they are not quoted."""
    return [_HEADING, *(f"- {text}" for text in rules)] if rules else []


def names_any(text: str, actions: Collection[str]) -> bool:
    """Whether the text has one of those actions as a whole word, or as whole words."""
    return any(re.search(rf"(?<![\w-]){re.escape(each)}(?![\w-])", text) for each in actions if each in text)
