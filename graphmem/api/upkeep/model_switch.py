"""Moving a store to another embedding model."""

from collections.abc import Iterator

from graphmem.analysis.runner import analyze_again, stored_analysis
from graphmem.chats.chat import Heard
from graphmem.embedders.protocol import Vectors
from graphmem.episodes.updates import pages_of_nodes
from graphmem.episodes.vectors import is_request
from graphmem.errors import StoreUnavailableError
from graphmem.lessons.following import follow_everywhere
from graphmem.records.identity import normalized
from graphmem.records.progress import Progress, unwatched
from graphmem.replica.core import Core
from graphmem.store.documents import Head, Node, VectorKey
from graphmem.store.nodes import observation_of
from graphmem.store.protocol import StaleError

_NODES_PER_PART = 500


def reembed(core: Core, progress: Progress = unwatched) -> int:
    """Move the store to the core's embedder, and give the number of vectors made.

    Of a chat it embeds only the request, as a write does. Analyses rest on the old vectors, so they are made
    again.
    """
    space, heads = core.embedding.new_space(), core.store.heads()
    analyses = {head.policy: stored_analysis(core, head.policy) for head in heads}
    most_nodes, nodes, vectors = sum(head.written for head in heads), 0, 0

    def parts() -> Iterator[tuple[Head, dict[VectorKey, Vectors]]]:
        nonlocal nodes, vectors
        for head in heads:
            done, requests = set[VectorKey](), _Requests()
            for page in pages_of_nodes(core, head.policy):
                for start in range(0, len(page), _NODES_PER_PART):
                    some = page[start : start + _NODES_PER_PART]
                    needed = texts_to_vectors(core, [node for node in some if node.turn is None])
                    needed |= {("state", n.state_id): normalized(n.state) for n in requests.among(some)}
                    texts = {key: text for key, text in needed.items() if key not in done}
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
    follow_everywhere(core, is_aimed_anew=True)
    for policy, earlier in analyses.items():
        if earlier:
            analyze_again(core, policy, earlier.group_by, progress)
    return vectors


class _Requests:
    """Picks the chats' requests from a policy's nodes, which it is given in order, a few at a time."""

    def __init__(self) -> None:
        self._opened: set[str | None] = set()
        self._unasked: dict[str | None, Node] = {}  # The latest turn of each chat that has no request yet.

    def among(self, nodes: list[Node]) -> Iterator[Node]:
        for turn in (node for node in nodes if node.turn is not None):
            earlier = self._unasked.pop(turn.episode, None)
            if (earlier or turn.episode not in self._opened) and is_request(earlier, turn):
                yield turn
            self._opened.add(turn.episode)
            if not Heard.in_state(turn.state).user:
                self._unasked[turn.episode] = turn


def texts_to_vectors(core: Core, nodes: list[Node]) -> dict[VectorKey, str]:
    """The text behind each state and observation vector of those nodes, which are of one policy."""
    texts: dict[VectorKey, str] = {("observation", n.observation_id): observation_of(n) for n in nodes}
    texts |= {("state", n.state_id): normalized(n.state) for n in nodes if n.state_key is None}
    if keyed := {node.state_id for node in nodes if node.state_key is not None}:
        with core.view(nodes[0].policy) as view:
            numbers = view.table.states.numbers
            for id in keyed & numbers.keys():
                if text := view.table.text(numbers[id]):
                    texts["state", id] = text
    return texts
