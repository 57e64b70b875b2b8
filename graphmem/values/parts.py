"""Converts values to and from named arrays, which a file can hold as they are."""

from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphmem.values.backup import Values
from graphmem.values.graph import Graph
from graphmem.values.layers import LayeredGraph
from graphmem.values.summary import Summary

Parts = dict[str, NDArray[Any]]


def under(prefix: str, parts: Parts) -> Parts:
    """The same arrays, with `prefix` and a dot put before each name."""
    return {f"{prefix}.{name}": part for name, part in parts.items()}


def within(prefix: str, parts: Parts) -> Parts:
    """The arrays whose names start with `prefix` and a dot, with that start removed."""
    return {name[len(prefix) + 1 :]: part for name, part in parts.items() if name.startswith(f"{prefix}.")}


def dump_values(values: Values) -> Parts:
    graph = {field.name: getattr(values.graph.whole, field.name) for field in fields(Graph)}
    figures = np.array([values.discount, values.converged, values.iterations, values.residual])
    own = {"ahead": values.ahead, "figures": figures}
    return own | under("graph", graph) | under("summary", values.summary._asdict())


def load_values(parts: Parts) -> Values:
    discount, converged, iterations, residual = parts["figures"].tolist()
    return Values(
        graph=LayeredGraph.of(Graph(**within("graph", parts))),
        discount=discount,
        ahead=parts["ahead"],
        converged=bool(converged),
        iterations=int(iterations),
        residual=residual,
        known_summary=Summary(**within("summary", parts)),
    )
