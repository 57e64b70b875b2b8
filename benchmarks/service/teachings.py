"""What an owner has under way in `kills`: rules, bans, lessons, and the ratings that count for a lesson."""

import functools
import itertools
import random
from collections import Counter

from benchmarks.service.conversations import CUT_OFF
from tests.support.chats import CAREFUL, HASTY, REFUND, reply

STATE, ACTIONS = "the gate is shut", ["push", "pull", "knock", "climb"]
MOST_RULES = 3

RECORD = 'mutation ($steps: [StepInput!]!) { recordSteps(policy: "ruled", steps: $steps) { ids } }'
TEACH = 'mutation ($words: String!) { teach(policy: "ruled", text: $words) { id } }'
BAN = 'mutation ($words: String!) { ban(policy: "ruled", action: $words) { id } }'
DROP = 'mutation ($id: ID!) { dropRule(policy: "ruled", id: $id) }'
RULES = '{ rules(policy: "ruled") { id text action } }'
RANK = f'{{ rankActions(policy: "ruled", state: "{STATE}") {{ action }} }}'
EXPLAIN = f'{{ explain(policy: "ruled", state: "{STATE}") }}'

CONFIGURE = """mutation ($policy: String!, $lessons: String!) {
    configurePolicy(policy: $policy, lessons: $lessons) { discount } }"""
WRITE = """mutation ($policy: String!, $id: ID, $intent: String!, $text: String!) {
    writeExperience(policy: $policy, intent: $intent, experience: $text, id: $id) { id } }"""
CHAT = """mutation ($policy: String!, $id: ID!, $messages: JSON!, $reward: Float) {
    recordChat(policy: $policy, episode: $id, messages: $messages, reward: $reward) { id } }"""
ADVISE = (
    'mutation ($id: ID!, $messages: JSON!) { advise(policy: "tried", episode: $id, messages: $messages) }'
)
LEARN = 'mutation { learn(policy: "studied") { id } }'
LESSONS = (
    """query ($policy: String!) { lessons(policy: $policy, limit: 1000) { id experience uses sources } }"""
)


class Teachings:
    """One client's ledger. Every text has its `owner` in it, while ids are the same for all owners.

    A write is a function of the connection. It notes its effect once it is answered, and may be sent again.
    """

    def __init__(self, owner, expect):
        self.owner, self._expect, self.figures = owner, expect, Counter()
        self._rules, self._written, self._learned, self._shown_to = {}, {}, {}, set()
        self._numbers, self._unanswered, self._rule_in_doubt = itertools.count(), None, None
        self._advised = {}

    def start(self, ask):
        steps = [{"state": STATE, "action": each, "reward": 1, "terminated": True} for each in ACTIONS]
        ask(RECORD, steps=steps)
        for policy in ("tried", "studied", "noted"):
            ask(CONFIGURE, policy=policy, lessons=f"{policy} lessons")
        ask(WRITE, policy="tried lessons", id="tried", intent=REFUND["content"], text=f"Ask {self.owner}.")
        for _ in range(10):
            self._study(next(self._numbers), ask)

    def write_until_cut_off(self, connection, name, answered):
        draw = random.Random(f"{self.owner} {name}")
        with connection as ask:
            while True:
                self._unanswered = self._next_write(draw)
                try:
                    self._unanswered(ask)
                except CUT_OFF:
                    return
                answered.release()

    def audit(self, ask):
        stored = {rule["text"] or rule["action"] for rule in ask(RULES)}
        differing = stored ^ self._rules.keys()
        self._check(differing <= {self._rule_in_doubt}, f"rules are lost, back or another's: {differing}")
        found = {each["id"]: set(each["sources"]) for each in ask(LESSONS, policy="studied")}
        is_kept = all(sources <= found.get(id, set()) for id, sources in self._learned.items())
        self._check(is_kept and len(found) <= 1, "a learned lesson is lost, doubled or has lost sources")
        if self._unanswered:
            self._unanswered(ask)
            self._unanswered = None

        allowed = {each["action"] for each in ask(RANK)}
        self._check(
            allowed == set(ACTIONS) - self._rules.keys(), f"{allowed} are advised under {self._rules}"
        )
        said = ask(EXPLAIN)
        self._check(all(text in said for text in self._rules.keys() - ACTIONS), f"a rule is not in {said!r}")
        written = {each["id"]: each["experience"] for each in ask(LESSONS, policy="noted")}
        self._check(written == self._written, "the written lessons are others")
        ((text, uses),) = ((each["experience"], each["uses"]) for each in ask(LESSONS, policy="tried"))
        self._check(self.owner in text, f"its lesson says {text!r}")
        self._check(uses == len(self._shown_to), f"{uses} ratings count, not {len(self._shown_to)}")

    def _next_write(self, draw):
        number, kind = next(self._numbers), draw.choice(["rule", "rule", "write", "try", "try", "learn"])
        if kind != "rule":
            write = {"write": self._write, "try": self._try, "learn": self._learn}[kind]
            return functools.partial(write, number)
        if len(self._rules) == MOST_RULES:
            return functools.partial(self._drop, draw.choice(sorted(self._rules)))
        if draw.random() < 0.5:
            return functools.partial(self._add, BAN, draw.choice(ACTIONS))
        return functools.partial(self._add, TEACH, f"Rule {number} of {self.owner}.")

    def _add(self, query, words, ask):
        self._rule_in_doubt = words
        self._rules[words], self._rule_in_doubt = ask(query, words=words)["id"], None
        self.figures["bans" if query == BAN else "rules"] += 1

    def _drop(self, words, ask):
        self._rule_in_doubt = words
        ask(DROP, id=self._rules[words])
        del self._rules[words]
        self._rule_in_doubt = None
        self.figures["rules dropped"] += 1

    def _write(self, number, ask):
        id, text = f"lesson-{number}", f"Lesson {number} of {self.owner}."
        ask(WRITE, policy="noted lessons", id=id, intent=f"task {number}", text=text)
        self._written[id] = text
        self.figures["lessons written"] += 1

    def _try(self, number, ask):
        """A chat that is shown the lesson or not, and is rated. That rating must count exactly once."""
        id = f"try-{number}"
        if id not in self._advised:
            self._advised[id] = self.owner in ask(ADVISE, id=id, messages=[REFUND])
        ask(CHAT, policy="tried", id=id, messages=[REFUND, reply()], reward=number % 2)
        if self._advised.pop(id):
            self._shown_to.add(id)
        self.figures["ratings of chats that drew a lesson"] += 1

    def _study(self, number, ask):
        for chat, rating in ((CAREFUL, 1), (HASTY, 0)):
            ask(CHAT, policy="studied", id=f"{self.owner}-{number}-{rating}", messages=chat, reward=rating)

    def _learn(self, number, ask):
        self._study(number, ask)
        ask(LEARN)
        self._learned = {each["id"]: set(each["sources"]) for each in ask(LESSONS, policy="studied")}
        owners = {id.partition("-")[0] for sources in self._learned.values() for id in sources}
        self._check(owners == {self.owner}, f"it learned from the chats of {owners}")
        self.figures["calls of learn"] += 1

    def _check(self, holds, failure):
        self._expect(holds, f"{self.owner}: {failure}")
