"""Writing a store out: whole in JSON Lines, its steps in CSV, or a state graph in GraphML."""

import gzip
import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO, cast

from graphmem import checks
from graphmem.analysis.runner import stored_analysis
from graphmem.config import MemoryConfig, store_file
from graphmem.episodes.updates import pages_of_nodes
from graphmem.errors import InvalidInputError, NotFoundError, StoreUnavailableError
from graphmem.files import export_lines
from graphmem.files.containers import spreadsheet
from graphmem.files.containers.source import File
from graphmem.files.salvage import Salvage
from graphmem.files.scratch.ledger import Ledger, Spool
from graphmem.records.progress import Progress
from graphmem.records.reports import ExportReport
from graphmem.replica.core import Core
from graphmem.report.state_graph import to_networkx
from graphmem.store import open_remains
from graphmem.store.documents import Edge, Head, Node
from graphmem.store.drafts import draft_beside, put_in_place
from graphmem.store.episode_records import all_records
from graphmem.store.rules import rules_of

_FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".csv": "csv", ".graphml": "graphml"}
_TURNS_AT_ONCE = 500
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_export(
    core: Core, file: File, policy: str | None, format: str | None, progress: Progress
) -> ExportReport:
    chosen = _format_of(file, format)
    heads = _heads(core.heads(), checks.optional_name("policy", policy), just_one=chosen == "graphml")
    export = _Export(core, heads, progress)
    with _writing(core.config, file) as out:
        if chosen == "jsonl":
            out.writelines(f"{json.dumps(line)}\n" for line in export.lines())
        elif chosen == "csv":
            spreadsheet.write(out, (node for head in heads for page in export.pages(head) for node in page))
            export.check_heads()
        else:
            export.nodes, export.edges = _write_graphml(out, core, heads[0].policy)
    return ExportReport(
        format=chosen,
        policies=[head.policy for head in heads],
        nodes=export.nodes,
        edges=export.edges,
        consistent=export.consistent,
    )


def write_salvage(config: MemoryConfig, file: File, policy: str | None, progress: Progress) -> ExportReport:
    if _format_of(file, None) != "jsonl":
        raise InvalidInputError("A salvage is written as JSON Lines. End the name in .jsonl.", field="file")
    with open_remains(config) as remains:
        heads = _heads(remains.heads(), checks.optional_name("policy", policy), just_one=False)
        salvage = Salvage(remains, heads, progress)
        with _writing(config, file) as out:
            out.writelines(f"{json.dumps(line)}\n" for line in salvage.lines())
    return ExportReport(
        format="jsonl",
        policies=[head.policy for head in heads],
        nodes=salvage.nodes,
        edges=salvage.edges,
        consistent=salvage.consistent,
        lost=salvage.lost,
    )


def _format_of(file: File, format: str | None) -> str:
    if format is not None:
        if format not in _FORMATS.values():
            raise checks.invalid("format", "jsonl, csv or graphml", format)
        return format
    if not isinstance(file, str | os.PathLike):
        return "jsonl"
    suffix = Path(os.fspath(file).lower().removesuffix(".gz")).suffix
    if suffix not in _FORMATS:
        raise InvalidInputError(
            "End the file's name in .jsonl, .csv or .graphml, or give --format.", field="file"
        )
    return _FORMATS[suffix]


def _heads(stored: list[Head], policy: str | None, *, just_one: bool) -> list[Head]:
    heads = {head.policy: head for head in stored}
    if policy is None and just_one:
        graphs = [name for name, head in heads.items() if head.kind == "steps"]
        policy = graphs[0] if len(graphs) == 1 else "default"
    if policy is not None and policy not in heads:
        names = ", ".join(map(checks.quoted, list(heads)[:10])) or "none"
        raise NotFoundError(
            f"This store has no policy {checks.quoted(policy)}. It has: {names}.", field="policy"
        )
    return list(heads.values()) if policy is None else [heads[policy]]


class _Export:
    def __init__(self, core: Core, heads: list[Head], progress: Progress) -> None:
        self._core, self._heads, self._progress = core, heads, progress
        self._most_nodes = sum(head.written for head in heads)
        self.nodes = self.edges = 0
        self.consistent = True

    def pages(self, head: Head) -> Iterator[list[Node]]:
        """The nodes as of that head. Later ones are left out, or a busy store's export would never end."""
        for page in pages_of_nodes(self._core, head.policy):
            page = [node for node in page if node.position < head.written]
            if not page:
                return
            self.nodes += len(page)
            self._progress("Exporting", self.nodes / self._most_nodes)
            yield page

    def lines(self) -> Iterator[export_lines.Line]:
        yield export_lines.HEADER
        for head in self._heads:
            yield export_lines.policy_line(head, stored_analysis(self._core, head.policy))
            yield from (export_lines.rule_line(head.policy, rule) for rule in rules_of(head))
            with closing(Ledger()) as written, closing(Spool[list[Edge]]()) as edges:
                for page in self.pages(head):
                    yield from self._lines_of_nodes(page, written)
                    places = {node.id: node.position for node in page}
                    for id in places:
                        written.add("ids", id)
                    leaving = self._core.store.edges_from(places)
                    edges.append(sorted(leaving, key=lambda edge: (places[edge.source], edge)))
                for edge in (edge for some in edges for edge in some):
                    if written.get("ids", edge.target) is not None:
                        self.edges += 1
                        yield export_lines.edge_line(head.policy, edge)
            empty = (record for record in all_records(self._core.store, head.policy) if not record.size)
            yield from map(export_lines.episode_line, sorted(empty, key=lambda record: record.id))
            for tombstone in sorted(self._core.store.tombstones(head.policy)):
                yield export_lines.forgotten_line(head.policy, tombstone)
        self.check_heads()
        yield export_lines.last_line(consistent=self.consistent)

    def _lines_of_nodes(self, page: list[Node], written: Ledger) -> Iterator[export_lines.Line]:
        """Each episode's line comes just before that of its first node."""
        store, episodes = self._core.store, dict.fromkeys(node.episode for node in page)
        new = [id for id in episodes if id is not None and written.add("episodes", id)]
        records = store.survey(page[0].policy, episodes=new).episodes if new else {}
        for start in range(0, len(page), _TURNS_AT_ONCE):
            some = page[start : start + _TURNS_AT_ONCE]
            turns = [node.id for node in some if node.turn is not None]
            messages = store.messages(turns) if turns else {}
            for node in some:
                if record := records.pop(node.episode or "", None):
                    yield export_lines.episode_line(record)
                yield export_lines.node_line(node, messages.get(node.id, ()))

    def check_heads(self) -> None:
        now = {head.policy: head for head in self._core.store.heads()}
        for head in self._heads:
            if head.policy not in now or now[head.policy].epoch != head.epoch:
                raise StoreUnavailableError(
                    f"The policy {checks.quoted(head.policy)} was deleted during the export. Run it again."
                )
            self.consistent &= now[head.policy] == head


def _write_graphml(out: TextIO, core: Core, policy: str) -> tuple[int, int]:
    """Write the state graph, and give its sizes. Gephi wants an id for each edge, and shows `label`."""
    import networkx as nx

    def for_xml(data: dict[str, Any]) -> dict[str, Any]:
        return {k: _NOT_XML.sub("\ufffd", v) if isinstance(v, str) else v for k, v in data.items()}

    states = to_networkx(core.snapshot(policy))
    ids = {state: f"n{number}" for number, state in enumerate(states)}
    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph(**for_xml(states.graph))
    for state, data in states.nodes(data=True):
        graph.add_nodes_from([(ids[state], for_xml(data | {"label": data["text"]}))])
    for number, (source, target, data) in enumerate(states.edges(data=True)):
        shown = {"label": data["action"], "weight": data["probability"]}
        graph.add_edge(ids[source], ids[target], f"e{number}", **for_xml(data | shown))
    nx.write_graphml(graph, out.buffer, named_key_ids=True)
    return len(graph), graph.number_of_edges()


@contextmanager
def _writing(config: MemoryConfig, file: File) -> Iterator[TextIO]:
    is_path = isinstance(file, str | os.PathLike)
    if not is_path and (isinstance(file, io.TextIOBase) or not hasattr(file, "write")):
        raise checks.invalid("file", "a path, or a file opened in binary mode", file)
    try:
        with ExitStack() as stack:
            data = cast(BinaryIO, file)
            if is_path:
                path = Path(cast(str, file)).expanduser()
                if not config.arango and path.resolve() == store_file(config).resolve():
                    raise InvalidInputError("That file is the store itself. Name another.", field="file")
                data = stack.enter_context(_replacing(path))
                if path.suffix.lower() == ".gz":
                    data = cast(BinaryIO, stack.enter_context(gzip.GzipFile("", "wb", 6, data, mtime=0)))
            text = io.TextIOWrapper(data, "utf-8", newline="")
            stack.callback(text.detach)
            yield text
    except BrokenPipeError:
        raise
    except OSError as error:
        where = repr(os.fspath(cast(str, file))) if is_path else "The export"
        raise InvalidInputError(
            f"{where} cannot be written: {error.strerror or error}.", field="file"
        ) from None


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    if path.exists() and not path.is_file():  # A pipe or a device must stay what it is.
        with path.open("wb") as data:
            yield data
        return
    path = path.resolve()
    with draft_beside(path, like=path) as draft:
        with draft.open("wb") as data:
            yield data
        put_in_place(draft, path)
