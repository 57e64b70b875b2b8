"""The state graph as a networkx graph."""

from typing import TYPE_CHECKING

from graphmem.advice.moves import branches
from graphmem.replica.snapshot import Snapshot
from graphmem.values.graph import END, UNFINISHED

if TYPE_CHECKING:
    import networkx as nx

# A state's text, ("key", its key), ("end",) or ("unfinished",).
GraphNode = str | tuple[str, ...]


def to_networkx(snapshot: Snapshot) -> "nx.MultiDiGraph[GraphNode]":
    import networkx as nx

    table = snapshot.table
    graph: nx.MultiDiGraph[GraphNode] = nx.MultiDiGraph(
        policy=snapshot.policy, discount=snapshot.settings.discount
    )

    def add(state: int) -> GraphNode:
        if state <= UNFINISHED:
            name = "end" if state == END else "unfinished"
            graph.add_node((name,), text=f"({name})")
            return (name,)
        key, text = table.key(state), table.label(state)
        node = text if key is None else ("key", key)
        graph.add_node(node, text=text, **({} if key is None else {"key": key}))
        return node

    for state, actions in branches(
        table, snapshot.values, snapshot.values.graph.whole.states.tolist()
    ).items():
        source = add(state)
        graph.add_node(
            source,
            value=snapshot.values.tidy(float(snapshot.values.summary.best[state])),
            best_action=next(iter(actions)),
        )
        for ways in actions.values():
            for move, target in ways:
                graph.add_edge(
                    source,
                    add(target),
                    key=move.action,
                    action=move.action,
                    probability=move.probability,
                    count=move.count,
                    mean_reward=move.mean_reward,
                    value=move.value,
                )
    return graph
