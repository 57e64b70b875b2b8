"""The owner's rules that hold for a question."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphmem.chats.chat import tools_of
from graphmem.models import rule_scopes
from graphmem.models.choices import Choice
from graphmem.models.model import LogView
from graphmem.records.lessons import Rule, RuleKind
from graphmem.records.question import Question, with_avoided
from graphmem.store.context_items import Items
from graphmem.store.documents import Head
from graphmem.store.rules import rules_of
from graphmem.values.arrays import Ints


def rules_for(head: Head | None, kind: RuleKind, context: dict[str, object] | None) -> list[Rule]:
    """The rules of that kind for an asker with that context, wherever they may hold."""
    if not (rules := [rule for rule in rules_of(head) if rule.kind == kind]):
        return []
    own = set(Items(context or {}).all_digests())
    return [rule for rule in rules if own.issuperset(Items(rule.context).all_digests())]


def in_force(log: LogView, question: Question, rules: Iterable[Rule]) -> list[Rule]:
    """Those of the rules that hold in the question's chat or state."""
    rules = list(rules)
    whens = rule_scopes.holding(log, question, (rule.when for rule in rules if rule.when))
    return [rule for rule in rules if rule.when is None or rule.when in whens]


@dataclass(frozen=True)
class Bans:
    """The bans for one asker."""

    rules: tuple[Rule, ...]

    @classmethod
    def of(cls, head: Head | None, context: dict[str, object] | None) -> "Bans | None":
        return cls(tuple(rules)) if (rules := rules_for(head, "ban", context)) else None

    def at(self, log: LogView, question: Question) -> set[str]:
        """The actions that are banned in the question's chat or state, and parallel calls that have one."""
        banned = {str(rule.action) for rule in in_force(log, question, self.rules)}
        if banned and rule_scopes.messages_of(log, question) is not None:
            banned.update(name for name in log.names.action_names if not banned.isdisjoint(tools_of(name)))
        return banned

    def applied_to(self, log: LogView, question: Question) -> Question:
        """The question, with what is banned in its own chat or state among the actions to avoid."""
        return with_avoided(question, banned) if (banned := self.at(log, question)) else question

    def of_chat(self, log: LogView, question: Question) -> "Bans | None":
        """Those that hold in the question's chat. They then hold in all its later turns, whatever comes."""
        rules = tuple(replace(rule, when=None) for rule in in_force(log, question, self.rules))
        return Bans(rules) if rules else None

    def everywhere(self) -> set[str]:
        return {str(rule.action) for rule in self.rules if rule.when is None}

    def pairs(self, log: LogView, numbers: dict[str, int]) -> Ints:
        """The keys of the pairs that a ban's `when` bars. `numbers` has those of the actions."""
        local = [
            (rule.when, numbers[rule.action]) for rule in self.rules if rule.when and rule.action in numbers
        ]
        states = rule_scopes.states_of(log, (when for when, _ in local))
        return np.concatenate(
            [np.empty(0, np.int64), *(states[when] << 32 | action for when, action in local)]
        )

    def allowed(
        self,
        log: LogView,
        choices: Mapping[int, Sequence[Choice]],
        numbers: dict[str, int],
        leaders: Ints | None = None,
    ) -> Mapping[int, Sequence[Choice]]:
        """The choices in each state, or in each situation of those `leaders`, less the banned ones."""
        pairs, everywhere = self.pairs(log, numbers), self.everywhere()
        barred = set((pairs if leaders is None else leaders[pairs >> 32] << 32 | pairs & 0xFFFFFFFF).tolist())
        return {
            state: [
                c for c in own if c.action not in everywhere and state << 32 | numbers[c.action] not in barred
            ]
            for state, own in choices.items()
        }
