"""Counting what an import holds and changes, for its report."""

import re
from collections import Counter
from collections.abc import Sequence

from graphmem.files.plan.episodes import Planned
from graphmem.files.scratch.area import Staging
from graphmem.files.scratch.ledger import Ledger
from graphmem.records.reports import ImportReport
from graphmem.store.documents import Node
from graphmem.store.turns import StoredTurn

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
        """`own` are its steps in the files, and `nodes` all that it will have."""
        self._policies[planned.policy] = None
        self.count_steps(own, reward, planned.episode)
        if planned.steps > len(own):
            self.counts["steps"] += planned.steps - len(own)
            self.tallies["Runs that came more than once, of which the longest and last counts: {:,}."] += 1
        if planned.is_chat:
            self.counts["turns"] += len(own)
            self.counts["tool_calls"] += sum(len(StoredTurn.of(node).turn.calls) for node in own)
        if own and not self._example:
            self._example = _described(nodes, is_chat=planned.is_chat)

    def report(self) -> ImportReport:
        staging, counts = self._staging, self.counts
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
            example=self._example or _described(self._shown, is_chat=False),
        )


def _described(nodes: Sequence[Node], *, is_chat: bool) -> list[str]:
    if not nodes:
        return []
    last = nodes[-1]
    rating = f", rated {last.total_reward:g}" if last.is_end else ", unrated"
    lines = [f"Episode {last.episode!r}{rating * is_chat}:"]
    for number, node in enumerate(nodes[:_STEPS_SHOWN], 1):
        state = (
            " | ".join(map(_cut, re.split("\n(?=Tool result:)", node.state, maxsplit=1))) or node.state_key
        )
        lines.append(f"{number}. {state} -> {_cut(node.action)}{f' ({node.total_reward:g})' * (not is_chat)}")
    return lines + ["..."] * (len(nodes) > _STEPS_SHOWN)


def _cut(text: str) -> str:
    text = " ".join(text[: 10 * _CHARACTERS_SHOWN].split())
    return text if len(text) <= _CHARACTERS_SHOWN else f"{text[: _CHARACTERS_SHOWN - 3]}..."
