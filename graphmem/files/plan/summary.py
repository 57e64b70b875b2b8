"""Counting what an import holds and changes, for its report."""

import re
from collections import Counter
from collections.abc import Sequence

from graphmem.files.plan.episodes import Planned
from graphmem.files.scratch.area import Staging
from graphmem.files.scratch.ledger import Ledger
from graphmem.records.reports import ImportReport
from graphmem.store.documents import Node
from graphmem.store.turns import turn_and_items

_REPEATED = "Runs that came more than once, of which the longest and last counts: {:,}."
_FORGOTTEN = "Episodes that were forgotten, and are left out: {:,}. To store one again, unforget it first."
_STEPS_SHOWN = 8
_CHARACTERS_SHOWN = 50


class Summary:
    def __init__(self, staging: Staging, bad_rows: list[str]) -> None:
        self._staging, self._bad_rows, self._ledger = staging, bad_rows, Ledger()
        self._total_reward, self._example, self._policies = 0.0, list[str](), dict.fromkeys(staging.targets)
        self._shown: list[Node] = []
        self.counts = Counter(steps=staging.repeats, unrated=staging.unrated)
        self.tallies = Counter(staging.tallies)
        self.renamed: dict[str, str] = {}
        self.unmatched: list[str] = []

    def close(self) -> None:
        self._ledger.close()

    def is_first(self, topic: str, key: object) -> bool:
        return self._ledger.add(topic, ascii(key))

    def has(self, topic: str, key: object) -> bool:
        return self._ledger.get(topic, ascii(key)) is not None

    def count_steps(self, nodes: Sequence[Node], reward: float, episode: str | None = None) -> None:
        self.counts["steps"] += len(nodes)
        self._total_reward += reward
        for node in nodes:
            self.is_first("states", node.state_id)
        if nodes and (episode := episode or nodes[0].episode):
            self.is_first("episodes", [nodes[0].policy, episode])
            if len(self._shown) <= _STEPS_SHOWN and all(each.episode == episode for each in self._shown):
                self._shown += nodes[:1]

    def count_episode(
        self, planned: Planned, own: Sequence[Node], nodes: Sequence[Node], reward: float
    ) -> None:
        """Count a table's episode. `own` are its steps in the files, and `nodes` all that it will have."""
        self._policies[planned.policy] = None
        self.count_steps(own, reward, planned.episode)
        self._count_repeats(planned.steps - len(own))
        if own and not self._example:
            self._example = _described(nodes, planned.episode, is_chat=False)

    def count_chat(
        self, policy: str, episode: str, nodes: Sequence[Node], turns: int, steps: int, rating: float | None
    ) -> None:
        """Count a chat that will end in those nodes.

        Its longest run had `turns`, and all of its runs `steps`.
        """
        self._policies[policy], own = None, nodes[:turns]
        self.count_steps(own, (rating or 0.0) + sum(node.reward for node in own if not node.is_end), episode)
        self._count_repeats(steps - len(own))
        self.counts.update(turns=len(own), unrated=rating is None)
        self.counts["tool_calls"] += sum(len(turn_and_items(node)[0].calls) for node in own)
        self._example = self._example or _described(nodes, episode, is_chat=True)

    def _count_repeats(self, steps: int) -> None:
        if steps > 0:
            self.counts["steps"] += steps
            self.tallies[_REPEATED] += 1

    def report(self) -> ImportReport:
        staging, counts = self._staging, self.counts
        self.tallies[_FORGOTTEN] = counts["forgotten"]
        return ImportReport(
            format=", ".join(staging.formats) or "ratings",
            encoding=", ".join(staging.encodings),
            policies=list(self._policies),
            columns=staging.columns,
            steps=counts["steps"],
            episodes=self._ledger.sizes["episodes"],
            states=self._ledger.sizes["states"],
            total_reward=self._total_reward,
            added=counts["added"],
            already_present=counts["steps"] - counts["added"],
            unrated=counts["unrated"],
            bad_rows=self._bad_rows,
            notes=staging.notes + [note.format(times) for note, times in self.tallies.items() if times],
            turns=counts["turns"],
            tool_calls=counts["tool_calls"],
            ratings=counts["ratings"],
            changed=counts["changed"],
            renamed=self.renamed,
            unmatched=self.unmatched,
            passed_over=staging.passed_over,
            example=self._example or _described(self._shown, None, is_chat=False),
            forgotten=counts["forgotten"],
        )


def _described(nodes: Sequence[Node], episode: str | None, *, is_chat: bool) -> list[str]:
    if not nodes:
        return []
    last = nodes[-1]
    rating = f", rated {last.total_reward:g}" if last.is_end else ", unrated"
    lines = [f"Episode {episode or last.episode!r}{rating * is_chat}:"]
    for number, node in enumerate(nodes[:_STEPS_SHOWN], 1):
        state = (
            " | ".join(map(_cut, re.split("\n(?=Tool result:)", node.state, maxsplit=1))) or node.state_key
        )
        lines.append(f"{number}. {state} -> {_cut(node.action)}{f' ({node.total_reward:g})' * (not is_chat)}")
    return lines + ["..."] * (len(nodes) > _STEPS_SHOWN)


def _cut(text: str) -> str:
    text = " ".join(text[: 10 * _CHARACTERS_SHOWN].split())
    return text if len(text) <= _CHARACTERS_SHOWN else f"{text[: _CHARACTERS_SHOWN - 3]}..."
