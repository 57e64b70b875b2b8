"""The AQL of plain reads. Only names from the layout are put into the text: every value is bound."""

from graphmem.store.arango.layout import HEAD, SEARCHED_KINDS, SPACE, VECTORS

NODES = "FOR n IN reward_nodes FILTER n._key IN @keys RETURN n"

# For each kind, those of the digests bound under its name that have a vector in `space`.
KNOWN_VECTORS = {
    kind: f"""(
        FOR digest IN @{kind} FOR v IN {collection}
            FILTER v._key == CONCAT(digest, "-", space.tag) RETURN digest)"""
    for kind, collection in VECTORS.items()
}


def _outermost(near: str, order: str, count: str) -> str:
    """AQL for the first `count` nodes of `episode`, by index in that `order`.

    The condition `near` says where they should lie, and the rest is read only if too few do. So the cost does
    not depend on whether the server's plan stops its scan at the limit.
    """
    nodes = "FOR n IN reward_nodes FILTER n.episode_key == episode"
    taken = f"SORT n.index {order} LIMIT {count} RETURN n"
    return f"""FIRST(
        LET near = ({nodes} AND {near} {taken})
        LET anywhere = (FILTER LENGTH(near) < {count} {nodes} {taken})
        RETURN LENGTH(near) < {count} ? anywhere : near)"""


_RECORD = "FIRST(FOR r IN episode_records FILTER r._key == episode RETURN r)"
SURVEY = f"""
    LET space = {SPACE}
    LET episodes = (
        FOR episode IN @episodes
            LET record = {_RECORD}
            LET tails = {_outermost("n.index >= record.size - 1", "DESC", "1")}
            RETURN {{record, tail: FIRST(tails)}})
    RETURN {{
        head: {HEAD},
        nodes: ({NODES}),
        episodes,
        requests: (FOR r IN request_ids FILTER r._key IN @requests RETURN 1),
        {", ".join(f"{kind}: {known}" for kind, known in KNOWN_VECTORS.items())}
    }}"""

STEP_TEXTS = """
    FOR position IN @positions FOR n IN reward_nodes
        FILTER n.policy_key == @policy_key AND n.position == position AND n.turn == null
        RETURN [n.position, n.context, n.state, n.state_key, n.action, n.outcome, n.next_state]"""

IN_ORDER = """
    FOR n IN reward_nodes FILTER n.policy_key == @policy_key AND n.position > @position
        SORT n.position LIMIT @limit RETURN n"""

BY_REWARD = """
    FOR n IN reward_nodes FILTER n.policy_key == @policy_key AND n.reward_order >= @order
        FILTER [n.reward_order, n.position] > [@order, @position]
        SORT n.reward_order, n.position LIMIT @limit RETURN n"""

OF_EPISODES = "FOR n IN reward_nodes FILTER n.episode_key IN @episodes SORT n.position RETURN n"

OF_STATES = "FOR n IN reward_nodes FILTER n.state_id IN @states RETURN n"

EDGES_FROM = """
    WITH reward_nodes
    FOR n IN reward_nodes FILTER n._key IN @keys
        FOR v, e IN 1..1 OUTBOUND n memory_relations FILTER v != null RETURN [n.id, v.id, e.action]"""

# A traversal never comes back to its start, so an edge from a node to itself is looked up apart.
WALKS = {
    direction: f"""
        WITH reward_nodes
        FOR origin IN reward_nodes FILTER origin._key IN @keys
            LET itself = (
                FOR e IN memory_relations FILTER e._from == origin._id AND e._to == origin._id
                    LIMIT 1 RETURN [1, origin.position, origin._key])
            LET others = (
                FOR v, e, path IN 1..@depth {keyword} origin memory_relations
                    PRUNE v == null
                    OPTIONS {{order: "bfs", uniqueVertices: "global"}}
                    FILTER v != null
                    RETURN [LENGTH(path.edges), v.position, v._key])
            LET nearest = (
                FOR found IN APPEND(itself, others) SORT found LIMIT @limit
                    RETURN FIRST(FOR n IN reward_nodes FILTER n._key == found[2] RETURN n))
            RETURN [origin.id, nearest]"""
    for direction, keyword in (("successors", "OUTBOUND"), ("predecessors", "INBOUND"))
}

# Grouped by a hash, since the server's locale may take two different texts for equal.
_TOTALS = """
    COLLECT fingerprint = SHA512(n.action)
    AGGREGATE action = MAX(n.action), nodes = COUNT(1),
        total = SUM(n.total_reward), lowest = MIN(n.total_reward), highest = MAX(n.total_reward)
    RETURN [action, nodes, total, lowest, highest]"""
TOTALS_OF_POLICY = f"FOR n IN reward_nodes FILTER n.policy_key == @policy_key {_TOTALS}"
TOTALS_OF_STATES = f"FOR n IN reward_nodes FILTER n.state_id IN @states {_TOTALS}"

HEADS = "FOR h IN policy_heads SORT h._key RETURN h"

LAST_WRITTEN = "FOR h IN policy_heads FILTER h.written_at != null SORT h.written_at DESC LIMIT 1 RETURN h"

EPISODES_NAMED = "FOR r IN episode_records FILTER r.name_key IN @names RETURN r"

EPISODES_IN_ORDER = """
    FOR r IN episode_records FILTER r.policy_key == @policy_key AND r.episode_key > @after
        SORT r.episode_key LIMIT @limit RETURN r"""

_WITH_MESSAGES = "RETURN [turn, FIRST(FOR m IN turn_messages FILTER m._key == turn._key RETURN m.messages)]"
ALL_TURNS = f"FOR turn IN reward_nodes FILTER turn.episode_key == @episode SORT turn.index {_WITH_MESSAGES}"
OUTER_TURNS = f"""
    LET episode = @episode
    LET record = {_RECORD}
    LET opening = {_outermost("n.index <= 0", "ASC", "1")}
    LET ending = {_outermost("n.index >= record.size - @last", "DESC", "@last")}
    FOR turn IN APPEND(opening, ending[* FILTER CURRENT._key != opening[0]._key])
        SORT turn.index {_WITH_MESSAGES}"""

MESSAGES = "FOR m IN turn_messages FILTER m._key IN @keys RETURN [m._key, m.messages]"

_TURNS_WITH = """
    FOR m IN turn_messages FILTER m.policy_key == @policy_key FILTER {}
        FOR n IN reward_nodes FILTER n._key == m._key RETURN n.position"""
TURNS_WITH_WORDS = _TURNS_WITH.format("CONTAINS(m.words, @sought)")
TURNS_WITH_TEXT = _TURNS_WITH.format(
    "LENGTH(m.messages[* FILTER CONTAINS(LOWER(CURRENT.text), @sought)]) > 0"
)

TURNS_WITHOUT_VECTORS = {
    kind: f"""
        LET space = {SPACE}
        FOR n IN reward_nodes FILTER n.policy_key == @policy_key AND n.position > @position
            FILTER n.turn != null
            FILTER LENGTH(
                FOR v IN {VECTORS[kind]} FILTER v._key == CONCAT(n.{kind}_id, "-", space.tag) RETURN 1) == 0
            SORT n.position LIMIT @limit RETURN n"""
    for kind in SEARCHED_KINDS
}

EPISODE_OF_TRACE = "FOR t IN episode_traces FILTER t._key == @key RETURN t.episode"

TOMBSTONES = "FOR t IN episode_tombstones FILTER t.policy_key == @policy_key RETURN t"
TOMBSTONES_NAMED = """
    FOR name IN @names FOR t IN episode_tombstones
        FILTER t.policy_key == @policy_key AND t.name == name RETURN t"""

WHOLE_SPACE = 'FOR m IN store_meta FILTER m._key == "space" RETURN m'
CLAIM_SPACE = 'INSERT @space INTO store_meta OPTIONS {overwriteMode: "ignore"}'

VECTORS_WITH_KEYS = {
    kind: f"""
        LET space = FIRST({WHOLE_SPACE})
        FOR digest IN @digests FOR v IN {collection} FILTER v._key == CONCAT(digest, "-", space.tag)
            FILTER v.policy_key == @policy_key AND LENGTH(v[space.field]) == LENGTH(space.probe)
            RETURN [v.digest, v[space.field]]"""
    for kind, collection in VECTORS.items()
}
VECTORS_OF_POLICY = {
    kind: f"""
        LET space = FIRST({WHOLE_SPACE})
        FOR v IN {collection} FILTER v.policy_key == @policy_key AND v.space == space.tag
            FILTER LENGTH(v[space.field]) == LENGTH(space.probe)
            RETURN [v.digest, v[space.field]]"""
    for kind, collection in VECTORS.items()
}
