"""The export in JSON Lines: a header, each policy with its nodes, edges and assignments, and a last line.

Released formats stay readable for ever, so a change to what a line means needs a new `FORMAT`.
"""

import dataclasses
import json
from datetime import datetime
from typing import Any

from graphmem import checks
from graphmem.errors import InvalidInputError
from graphmem.files.containers.columns import Columns
from graphmem.files.containers.rows import Rows
from graphmem.files.readers.reader import Options, Reader
from graphmem.files.scratch.area import Staging, Target
from graphmem.files.scratch.parts import Origin
from graphmem.records.changes import to_stored
from graphmem.records.reports import Analysis
from graphmem.records.steps import PolicyKind, Step
from graphmem.store.assignments import Assignment
from graphmem.store.documents import Edge, Head, Node
from graphmem.store.nodes import node_from_step, to_datetime, to_microseconds
from graphmem.store.settings import settings_of

FORMAT = 1
Line = dict[str, Any]

HEADER: Line = {"type": "graphmem export", "format": FORMAT}

_STEP_FIELDS = (
    *("id", "state", "state_key", "action", "reward", "next_state", "next_state_key", "terminated"),
    *("truncated", "episode", "valid_actions", "outcome", "context", "created_at"),
)
# The first release, which does not know these, can still restore a policy that never set them.
_LATER_SETTINGS = ("examples", "holdout", "user_key", "project_key", "success")
_STORED_FIELDS = ("index", "final_reward", "initial_q", "uses", "rated_at", "fingerprint")


def is_header(content: object) -> bool:
    return isinstance(content, dict) and content.get("type") == HEADER["type"]


def policy_line(head: Head, analysis: Analysis | None) -> Line:
    settings = {
        n: v
        for n, v in dataclasses.asdict(settings_of(head)).items()
        if n not in _LATER_SETTINGS or n in head.settings
    }
    return {
        "type": "policy",
        "name": head.policy,
        "kind": head.kind,
        "settings": to_stored(settings),
        "analysis": analysis and {"group_by": analysis.group_by},
    }


def node_line(node: Node) -> Line:
    line = {"type": "node", "policy": node.policy} | {
        name: getattr(node, name) for name in (*_STEP_FIELDS, *_STORED_FIELDS)
    }
    line = {name: value for name, value in line.items() if value is not None}
    for name in line.keys() & {"valid_actions", "context"}:
        line[name] = json.loads(line[name])
    for name in line.keys() & {"created_at", "rated_at"}:
        line[name] = to_datetime(getattr(node, name)).isoformat()
    return line


def node_of(line: Line, policy: str, kind: PolicyKind | None) -> Node:
    """Without its index. Raises `KeyError` for a field that it lacks."""
    given = {name: line[name] for name in _STEP_FIELDS if name in line}
    given |= {name: line[name] for name in ("id", "state", "action", "reward")}
    given["created_at"] = _moment("created_at", line["created_at"])
    node = node_from_step(Step(**given), policy, final_reward=line.get("final_reward"))
    node.fingerprint = checks.name("fingerprint", line["fingerprint"])
    if kind is None:
        raise InvalidInputError("its policy's line gives no kind.")
    if kind == "experience":
        node.initial_q = checks.reward("initial_q", line["initial_q"])
        node.uses = checks.count("uses", line["uses"])
        if "rated_at" in line:
            node.rated_at = to_microseconds(_moment("rated_at", line["rated_at"]))
    return node


def edge_line(policy: str, edge: Edge) -> Line:
    return {"type": "edge", "policy": policy, **edge._asdict()}


def assignment_line(policy: str, episode: str, assignment: Assignment) -> Line:
    line = {"type": "assignment", "policy": policy, "episode": episode, **assignment._asdict()}
    return line | {"at": to_datetime(assignment.at).isoformat()}


def last_line(*, consistent: bool) -> Line:
    return {"type": "end", "consistent": consistent}


class BackupReader(Reader):
    """If a policy is asked for, the others are passed over."""

    def __init__(
        self, header: Line, rows: Rows, columns: Columns, options: Options, staging: Staging
    ) -> None:
        super().__init__(rows, columns, options, staging)
        if options.columns or options.kind != "steps" or options.reward is not None or options.rewards:
            raise InvalidInputError(
                "An export is restored as it is: leave out --map, --as, --reward and --rewards.", field="file"
            )
        if header.get("format") != FORMAT:
            raise InvalidInputError(
                f"This export has format {checks.quoted(header.get('format'))}, and this graphmem reads "
                f"format {FORMAT}. Upgrade graphmem.",
                field="file",
            )
        self._only = options.policy
        self._passed_over: list[str] = []
        self._has_ended = False

    def take(self, place: str, line: Any) -> None:
        kind = checks.instance("the line", line, dict).get("type")
        self._has_ended = kind == "end"
        takers = {"node": self._take_node, "edge": self._take_edge, "assignment": self._take_assignment}
        try:
            if kind == "policy":
                self._take_policy(line)
            elif isinstance(kind, str) and kind in takers:
                policy = checks.name("policy", line["policy"])
                if policy in self.staging.targets:
                    takers[kind](policy, place, line)
                elif policy not in self._passed_over:
                    raise InvalidInputError(f"this {kind} must follow its policy's line.")
            elif kind == "end":
                if not line["consistent"]:
                    self.staging.note("The store was being written to while this export was made.")
            elif line != HEADER:
                raise checks.invalid("type", "policy, node, edge, assignment or end", kind)
        except KeyError as error:
            raise InvalidInputError(f"{error} is missing.") from None

    def finish(self) -> None:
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

    def _take_node(self, policy: str, place: str, line: Line) -> None:
        node = node_of(line, policy, self.staging.targets[policy].kind)
        ledger, episode = self.staging.ledger, f"{policy}\0{node.episode}"
        if node.episode is not None:
            is_repeat = ledger.get("ids", node.id) is not None
            node.index = checks.count(
                "index", line["index"], 0 if is_repeat else int(ledger.get("next", episode) or 0)
            )
        if self.staging.claim_id(node):
            self.staging.add_node(node, Origin(place=place, is_restored=True))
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
        self.staging.parts.with_room(policy, is_linked=True).edges.append(edge)

    def _take_assignment(self, policy: str, place: str, line: Line) -> None:
        self.staging.targets[policy].assignments[checks.name("episode", line["episode"])] = Assignment(
            checks.flag("held_out", line["held_out"]),
            checks.share("share", line["share"]),
            to_microseconds(_moment("at", line["at"])),
        )


def _moment(field: str, value: object) -> datetime:
    try:
        return checks.moment(field, datetime.fromisoformat(checks.string(field, value)))
    except ValueError:
        raise checks.invalid(field, "a time in ISO 8601", value) from None
