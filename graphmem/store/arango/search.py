"""Vector search in AQL: through the index where that helps, and else exact, in the same request."""

from typing import Any

from graphmem.embedders.protocol import Vectors
from graphmem.store.arango import vector_indexes
from graphmem.store.arango.codec import Document, embedding_field, key_of, space_tag
from graphmem.store.arango.layout import SPACE, VECTORS
from graphmem.store.arango.server import RefusedError, Server
from graphmem.store.arango.vector_indexes import IndexKeeper, VectorIndex
from graphmem.store.documents import VectorKind
from graphmem.store.protocol import space_changed

_STEP_POLICIES = '(FOR h IN policy_heads FILTER h.kind == "steps" RETURN h._key)'
# Null for a zero vector, which is similar to nothing.
_RANK = """
    LET cosine = NOT_NULL(COSINE_SIMILARITY(v[space.field], point), 0)
    SORT cosine DESC, v.digest LIMIT @limit RETURN [v.digest, cosine]"""
_NODES = """(
    FOR hit IN hits
        FOR n IN reward_nodes FILTER n.observation_id == hit[0]
            SORT hit[1] DESC, hit[0], n.position LIMIT @limit RETURN [n, hit[1]])"""
# The index sets memory aside for each row asked for, whether there are that many or not.
_MOST_THROUGH_INDEX = 5000


class VectorSearch:
    """The search among one kind of vectors. A result is a state's digits or a node, with its cosine."""

    def __init__(self, server: Server, kind: VectorKind) -> None:
        self._server, self._kind = server, kind
        self.keeper = IndexKeeper(server, VECTORS[kind])

    def near_vector(self, policy: str | None, vector: Vectors, limit: int, space: str) -> list[Any]:
        """The results nearest to a vector of that `space`, in the policy or else in all that hold steps."""
        field, index = embedding_field(space_tag(space)), self.keeper.index
        if index and index.field != field:
            self.keeper.forget()
        found = self._search(policy, "space.id == @space ? [@vector] : []", limit, vector=vector, space=space)
        if found["field"] != field:
            raise space_changed()
        return list(found["results"])

    def near_stored(self, policy: str, digits: str, limit: int) -> list[Any]:
        """The results nearest to the stored vector with that digest, itself included."""
        points = f"""FOR origin IN {VECTORS[self._kind]}
            FILTER origin._key == CONCAT(@digits, "-", space.tag) RETURN origin[space.field]"""
        return list(self._search(policy, points, limit, digits=digits)["results"])

    def _search(self, policy: str | None, points: str, limit: int, **values: Any) -> Document:
        """Search around the vector that the AQL `points` gives, and exactly if the index fails."""

        def ask(index: VectorIndex | None) -> Document:
            query = _query(self._kind, points, index, one_policy=policy is not None)
            bound = values | {
                "policy_key": policy and key_of(policy),
                "limit": limit,
                # The index ranks in single precision and breaks no ties, so more are ranked again exactly.
                "candidates": 2 * limit + 16,
                "few": vector_indexes.FIRST_TIER,
            }
            return self._server.run(lambda session: dict(session.first(query, **bound)))

        index = self.keeper.index if limit <= _MOST_THROUGH_INDEX else None
        try:
            found = ask(index)
        except RefusedError as error:
            if index is None:
                raise
            # Dropped, replaced or untrained. If it is something else, the exact search says so too.
            found = ask(None)
            self.keeper.failed(index, error)
        self.keeper.keep_up()
        return found


def _query(kind: VectorKind, points: str, index: VectorIndex | None, *, one_policy: bool) -> str:
    collection = VECTORS[kind]
    in_scope = "v.policy_key IN policies AND v.space == space.tag"
    approximate = "[]"
    if index:
        # The index serves only this shape, and its filter may name no variable but the document.
        approximate = f"""(
            FILTER space.field == "{index.field}"
            FILTER LENGTH(FOR v IN {collection} FILTER {in_scope} LIMIT @few RETURN 1) == @few
            LET near = (
                FOR c IN {collection} OPTIONS {{indexHint: "{index.name}"}}
                    {"FILTER c.policy_key == @policy_key" if one_policy else ""}
                    LET rough = APPROX_NEAR_COSINE(c.{index.field}, point)
                    SORT rough DESC LIMIT @candidates RETURN c)
            FOR v IN near FILTER {in_scope} {_RANK})"""
    return f"""
        LET space = {SPACE}
        LET policies = {"[@policy_key]" if one_policy else _STEP_POLICIES}
        LET points = ({points})
        LET hits = FLATTEN(
            FOR point IN points
                LET approximate = {approximate}
                LET enough = LENGTH(approximate) == @limit
                LET exact = (FILTER NOT enough FOR v IN {collection} FILTER {in_scope} {_RANK})
                RETURN enough ? approximate : exact)
        LET results = {_NODES if kind == "observation" else "hits"}
        RETURN {{field: space.field, results}}"""
