"""Reading an export in JSON Lines, of any released format."""

from typing import Any

from graphmem import checks
from graphmem.errors import InvalidInputError
from graphmem.files import export_lines
from graphmem.files.containers.columns import Columns
from graphmem.files.containers.rows import Rows
from graphmem.files.export_lines import FORMAT, Line
from graphmem.files.readers.old_exports import OldPolicy
from graphmem.files.readers.reader import Options, Reader
from graphmem.files.scratch.area import Staging, Target
from graphmem.files.scratch.ledger import Spool
from graphmem.files.scratch.parts import Origin
from graphmem.records.changes import to_stored
from graphmem.records.steps import new_id
from graphmem.store import rules
from graphmem.store.documents import Edge, EpisodeRecord
from graphmem.store.lesson_facts import LessonFacts, bookmark_key


class ExportReader(Reader):
    """Stages an export. If a policy is asked for, the others are passed over."""

    def __init__(
        self, header: Line, rows: Rows, columns: Columns, options: Options, staging: Staging
    ) -> None:
        super().__init__(rows, columns, options, staging)
        if options.columns or options.kind != "steps" or options.reward is not None or options.rewards:
            raise InvalidInputError(
                "An export is restored as it is: leave out --map, --as, --reward and --rewards.", field="file"
            )
        if (version := checks.count("format", header.get("format"), low=1)) > FORMAT:
            raise InvalidInputError(
                f"This export has format {version}, and this graphmem reads "
                f"up to format {FORMAT}. Upgrade graphmem.",
                field="file",
            )
        self._only = options.policy
        self._passed_over: list[str] = []
        self._has_ended = False
        self._header = header
        self._takers = {"node": self._take_node, "edge": self._take_edge}
        if header["format"] == 1:
            self._takers["assignment"] = self._take_assignment
        else:
            self._takers |= {
                "episode": self._take_episode,
                "forgotten": self._take_tombstone,
                "rule": self._take_rule,
            }
        # Records that wait for their first nodes; and of format 1, the policies that wait for their end.
        self._records: dict[tuple[str, str], EpisodeRecord] = {}
        self._old: dict[str, OldPolicy] = {}
        self._old_edges = Spool[tuple[str, Edge]]()

    def take(self, place: str, line: Any) -> None:
        kind = checks.instance("the line", line, dict).get("type")
        self._has_ended = kind == "end"
        try:
            if kind == "policy":
                self._take_policy(line)
            elif isinstance(kind, str) and kind in self._takers:
                policy = checks.name("policy", line["policy"])
                if policy in self.staging.targets:
                    self._takers[kind](policy, place, line)
                elif policy not in self._passed_over:
                    raise InvalidInputError(f"this {kind} must follow its policy's line.")
            elif kind == "end":
                if not line["consistent"]:
                    self.staging.note("The store was being written to while this export was made.")
            elif line != self._header:
                raise checks.invalid("type", f"policy, {', '.join(self._takers)} or end", kind)
        except KeyError as error:
            raise InvalidInputError(f"{error} is missing.") from None

    def close(self) -> None:
        self._old_edges.close()
        for policy in self._old.values():
            policy.close()

    def finish(self) -> None:
        for name, old in self._old.items():
            for node, origin in old.nodes():
                self.staging.add_node(node, origin)
            self.staging.targets[name].empty_episodes += old.empty_episodes()
        for name, edge in self._old_edges:
            self.staging.parts.with_room(name, is_linked=True).edges.append(edge)
        if not self._has_ended:
            self.staging.bad_rows.add(
                f"{self.staging.prefix}after the last row",
                "the export is cut off: its closing line is missing.",
            )
        self.staging.taken += 1  # Even an empty store's export is whole.
        others = ", ".join(map(checks.quoted, self._passed_over))
        if self._only is not None and not self.staging.targets:
            raise InvalidInputError(
                f"This export has no policy {checks.quoted(self._only)}, only: {others or 'none'}. "
                "An export's policies keep their names, and --policy picks one of them.",
                field="policy",
            )
        if others:
            self.staging.note(f"Only one policy was asked for, so these were left out: {others}.")

    def _take_policy(self, line: Line) -> None:
        name, kind, analysis = checks.name("name", line["name"]), line["kind"], line["analysis"]
        if kind not in (None, "steps", "experience"):
            raise checks.invalid("kind", "steps, experience or null", kind)
        settings = dict(checks.instance("settings", line["settings"], dict))
        if "half_life" in settings:
            settings["half_life"] = checks.half_life(settings["half_life"])
        group_by = None if analysis is None else checks.instance("analysis", analysis, dict)["group_by"]
        target = Target(
            kind=kind,
            settings=to_stored(settings),
            wants_analysis=analysis is not None,
            group_by=checks.optional_name("group_by", group_by),
        )
        if self._only not in (None, name):
            self._passed_over.append(name)
        elif self.staging.targets.setdefault(name, target) != target:
            raise InvalidInputError(f"the policy {checks.quoted(name)} comes twice, with other settings.")
        elif self._header["format"] == 1 and name not in self._old:
            self._old[name] = OldPolicy(name)

    def _take_episode(self, policy: str, place: str, line: Line) -> None:
        record = export_lines.record_of(line, policy)
        if record.size:
            self._records[policy, record.id] = record
        else:
            self.staging.targets[policy].empty_episodes.append(record)

    def _take_tombstone(self, policy: str, place: str, line: Line) -> None:
        self.staging.targets[policy].tombstones.append(export_lines.tombstone_of(line))

    def _take_rule(self, policy: str, place: str, line: Line) -> None:
        additions = self.staging.targets[policy].additions
        additions |= rules.as_setting(export_lines.rule_of(line))
        if len(additions) > rules.MOST_RULES:
            raise InvalidInputError(f"a policy may have {rules.MOST_RULES:,} rules.")

    def _take_node(self, policy: str, place: str, line: Line) -> None:
        node = export_lines.node_of(line, policy, self.staging.targets[policy].kind)
        if provenance := LessonFacts.of(node).provenance:
            self.staging.targets[policy].additions[bookmark_key(provenance.policy)] = new_id()
        ledger, episode = self.staging.ledger, f"{policy}\0{node.episode}"
        if node.episode is not None:
            is_repeat = ledger.get("ids", node.id) is not None
            node.index = checks.count(
                "index", line["index"], 0 if is_repeat else int(ledger.get("next", episode) or 0)
            )
        origin = Origin(place=place, is_restored=True, messages=export_lines.messages_of(line, node))
        if self.staging.claim_id(node):
            origin.record = self._records.pop((policy, node.episode or ""), None)
            (self._old[policy].add if self._old else self.staging.add_node)(node, origin)
            if node.index is not None:
                ledger.put("next", episode, str(node.index + 1))

    def _take_edge(self, policy: str, place: str, line: Line) -> None:
        source, target = (checks.name(end, line[end]) for end in ("source", "target"))
        for id in (source, target):
            if not self.staging.holds(policy, id) or self.staging.targets[policy].kind != "steps":
                raise InvalidInputError(
                    f"the edge names {checks.quoted(id)}, and no step above it has that id."
                )
        edge = Edge(source, target, checks.text("action", line["action"]))
        if self._old:
            self._old_edges.append((policy, edge))
        else:
            self.staging.parts.with_room(policy, is_linked=True).edges.append(edge)

    def _take_assignment(self, policy: str, place: str, line: Line) -> None:
        arm = export_lines.assignment_of(line["held_out"], line["share"], line["at"])
        self._old[policy].notes.arms[checks.name("episode", line["episode"])] = arm
