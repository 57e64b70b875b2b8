"""The AQL of plain reads. Only names from the layout are put into the text: every value is bound."""

from graphmem.store.arango.layout import HEAD, SPACE, VECTORS

NODES = "FOR n IN reward_nodes FILTER n._key IN @keys RETURN n"

_KNOWN_VECTORS = ", ".join(
    f"""{kind}: (
        FOR digest IN @{kind} FOR v IN {collection}
            FILTER v._key == CONCAT(digest, "-", space.tag) RETURN digest)"""
    for kind, collection in VECTORS.items()
)
SURVEY = f"""
    LET space = {SPACE}
    LET tails = FLATTEN(
        FOR episode IN @episodes
            RETURN (FOR n IN reward_nodes FILTER n.episode_key == episode SORT n.index DESC LIMIT 1 RETURN n))
    RETURN {{
        head: {HEAD},
        nodes: ({NODES}),
        tails,
        requests: (FOR r IN request_ids FILTER r._key IN @requests RETURN 1),
        {_KNOWN_VECTORS}
    }}"""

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

ANALYSIS = "FOR a IN analyses FILTER a.policy_key == @policy_key RETURN [a.offset, a.data]"

NOTE = "FOR m IN store_meta FILTER m._key == @key RETURN m.note"
NOTES = """
    FOR m IN store_meta FILTER m.policy_key == @policy_key AND STARTS_WITH(m.name, @prefix)
        RETURN [m.name, m.note]"""

WHOLE_SPACE = 'FOR m IN store_meta FILTER m._key == "space" RETURN m'
CLAIM_SPACE = 'INSERT @space INTO store_meta OPTIONS {overwriteMode: "ignore"}'

VECTORS_OF_POLICY = {
    kind: f"""
        LET space = FIRST({WHOLE_SPACE})
        FOR v IN {collection} FILTER v.policy_key == @policy_key AND v.space == space.tag
            FILTER LENGTH(v[space.field]) == LENGTH(space.probe)
            RETURN [v.digest, v[space.field]]"""
    for kind, collection in VECTORS.items()
}
