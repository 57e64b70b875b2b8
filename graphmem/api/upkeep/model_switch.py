"""Moving a store to another embedding model."""

from collections.abc import Iterator

from graphmem.analysis.runner import analyze_again, stored_analysis
from graphmem.embedders.protocol import Vectors
from graphmem.episodes.updates import pages_of_nodes
from graphmem.errors import StoreUnavailableError
from graphmem.records.identity import normalized
from graphmem.records.progress import Progress, unwatched
from graphmem.replica.core import Core
from graphmem.store.documents import Head, Node, VectorKey
from graphmem.store.nodes import observation_of
from graphmem.store.protocol import StaleError

_NODES_PER_PART = 500


def reembed(core: Core, progress: Progress = unwatched) -> int:
    """Analyses rest on the old vectors and go with them, so they are made again."""
    space, heads = core.embedding.new_space(), core.store.heads()
    analyses = {head.policy: stored_analysis(core, head.policy) for head in heads}
    most_nodes, nodes, vectors = sum(head.written for head in heads), 0, 0

    def parts() -> Iterator[tuple[Head, dict[VectorKey, Vectors]]]:
        nonlocal nodes, vectors
        for head in heads:
            done: set[VectorKey] = set()
            for page in pages_of_nodes(core, head.policy):
                for start in range(0, len(page), _NODES_PER_PART):
                    some = page[start : start + _NODES_PER_PART]
                    texts = {
                        key: text for key, text in texts_to_vectors(core, some).items() if key not in done
                    }
                    done.update(texts)
                    if texts:
                        yield head, dict(zip(texts, core.embedding.embed(list(texts.values())), strict=True))
                    nodes, vectors = nodes + len(some), vectors + len(texts)
                    progress("Embedding", nodes / max(most_nodes, nodes))
                if core.store.head(head.policy) != head:
                    raise StaleError

    try:
        core.store.replace_vectors(space, heads, parts())
    except StaleError:
        raise StoreUnavailableError(
            "Something wrote to the store meanwhile, so it keeps its old vectors. Stop the writers, and run "
            "`graphmem reembed` again."
        ) from None
    core.embedding.forget_space()
    for policy, earlier in analyses.items():
        if earlier:
            analyze_again(core, policy, earlier.group_by, progress)
    return vectors


def texts_to_vectors(core: Core, nodes: list[Node]) -> dict[VectorKey, str]:
    """What is embedded for these nodes of one policy."""
    texts: dict[VectorKey, str] = {("observation", n.observation_id): observation_of(n) for n in nodes}
    texts |= {("state", n.state_id): normalized(n.state) for n in nodes if n.state_key is None}
    if keyed := {node.state_id for node in nodes if node.state_key is not None}:
        with core.view(nodes[0].policy) as view:
            numbers = view.table.states.numbers
            for id in keyed & numbers.keys():
                if text := view.table.text(numbers[id]):
                    texts["state", id] = text
    return texts
