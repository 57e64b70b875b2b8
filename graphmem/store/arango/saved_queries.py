"""Queries for ArangoDB's web UI. Run as a module, this prints the file that its query editor imports."""

import json
import sys
import textwrap
from typing import Any

# The UI sends what looks like a number as one, hence TO_STRING.
_IN_POLICY = "policy == TO_STRING(@policy)"
_ORIGIN = f"""
        // The state with that key, or else the shortest one that holds that text.
        LET wanted = TO_STRING(@state)
        FOR origin IN state_nodes
          FILTER origin.{_IN_POLICY} AND origin.stop == null
          FILTER origin.state_key == wanted OR CONTAINS(LOWER(origin.state), LOWER(wanted))
          SORT origin.state_key == wanted DESC, origin.state == wanted DESC, LENGTH(origin.state), origin._key
          LIMIT 1"""
_STEPS = f"""
        FOR e IN episode_records
          FILTER e.{_IN_POLICY} AND e.id == TO_STRING(@episode)
          FOR n IN reward_nodes
            FILTER n.episode_key == e._key"""
_LABELS = "// The editor labels a vertex by its key, and finds it by its id."
_LABELLED = "[* RETURN MERGE(CURRENT, {_key: CURRENT.label})]"
_NEARBY = """
          FOR near, edge, path IN 0..@depth OUTBOUND origin state_moves
            OPTIONS {order: "bfs", uniqueVertices: "global"}
            FOR next, move IN 1..1 OUTBOUND near state_moves"""


def _saved(name: str, query: str, **parameters: Any) -> dict[str, Any]:
    value = textwrap.dedent(query).strip()
    return {"name": f"graphmem: {name}", "value": value, "parameter": {"policy": "default", **parameters}}


SAVED_QUERIES = [
    _saved(
        "the map",
        f"""
        {_LABELS}
        FOR move IN map_moves
          FILTER move.{_IN_POLICY}
          LET ends = (
            FOR n IN map_nodes FILTER n._id IN [move._from, move._to] RETURN MERGE(n, {{_key: n.label}}))
          SORT move.episodes DESC
          RETURN {{vertices: ends, edges: [move]}}""",
    ),
    _saved(
        "the map's start",
        f"""
        // Enter both in the viewer's settings for policy_map.
        FOR n IN map_nodes
          FILTER n.{_IN_POLICY} AND n.depth != null
          RETURN {{start_node: n._id, depth: n.depth}}""",
    ),
    _saved(
        "the costliest habits",
        f"""
        // These are associations, not causes. Read one of the examples with the query "an episode".
        FOR n IN map_nodes
          FILTER n.{_IN_POLICY} AND n.habits != null
          FOR habit IN n.habits
            SORT habit.cost * habit.episodes DESC
            RETURN habit""",
    ),
    _saved(
        "start nodes",
        f"""
        // States where paths begin come first. Paste a start_node into the graph viewer's settings.
        FOR s IN state_nodes
          FILTER s.{_IN_POLICY} AND s.best_action != null
          LET ways_in = LENGTH(FOR m IN state_moves FILTER m._to == s._id AND m._from != s._id RETURN 1)
          LET visits = SUM(FOR m IN state_moves FILTER m._from == s._id RETURN m.count)
          SORT ways_in > 0, visits DESC, s._key
          LIMIT @limit
          RETURN {{start_node: s._id, state: s.state, value: s.value, visits}}""",
        limit=20,
    ),
    _saved(
        "best action",
        f"""{_ORIGIN}
          FOR move IN state_moves
            FILTER move._from == origin._id
            COLLECT state = origin.state, action = move.action, best = move.best, q = move.q
              AGGREGATE tries = SUM(move.count)
            SORT best DESC, q DESC
            RETURN {{state, action, best, q, tries}}""",
        state="",
    ),
    _saved(
        "successors to a depth",
        f"""
        WITH state_nodes{_ORIGIN}{_NEARBY}
              FILTER LENGTH(path.edges) < @depth
              SORT LENGTH(path.edges), move.q DESC
              LIMIT @limit
              {_LABELS}
              RETURN {{vertices: [near, next]{_LABELLED}, edges: [move]}}""",
        state="",
        depth=3,
        limit=250,
    ),
    _saved(
        "predecessors to a depth",
        f"""
        WITH state_nodes{_ORIGIN}
          FOR near, edge, path IN 0..@depth INBOUND origin state_moves
            OPTIONS {{order: "bfs", uniqueVertices: "global"}}
            FILTER LENGTH(path.edges) < @depth
            LET arrivals = SUM(FOR m IN state_moves FILTER m._to == near._id RETURN m.count)
            FOR before, move IN 1..1 INBOUND near state_moves
              SORT LENGTH(path.edges), move.count DESC, move._key
              LIMIT @limit
              {_LABELS}
              LET shared = MERGE(move, {{share_of_arrivals: move.count / arrivals}})
              RETURN {{vertices: [before, near]{_LABELLED}, edges: [shared]}}""",
        state="",
        depth=2,
        limit=250,
    ),
    _saved(
        "a route to a goal",
        f"""
        WITH state_nodes{_ORIGIN}
          // The fewest moves to a state that has the goal as its key, or in its text.
          LET goal = TO_STRING(@goal)
          FOR last, edge, path IN 1..@depth OUTBOUND origin state_moves
            OPTIONS {{order: "bfs", uniqueVertices: "global"}}
            FILTER last.stop == null AND (last.state_key == goal OR CONTAINS(LOWER(last.state), LOWER(goal)))
            SORT last.state_key == goal DESC, last.state == goal DESC, LENGTH(path.edges), last._key
            LIMIT 1
            {_LABELS}
            RETURN {{vertices: path.vertices{_LABELLED}, edges: path.edges}}""",
        state="",
        goal="",
        depth=50,
    ),
    _saved(
        "a path to a reward",
        f"""
        WITH state_nodes{_ORIGIN}{_NEARBY}
              FILTER move.mean_reward > @above AND LENGTH(path.edges) < @depth
              SORT LENGTH(path.edges), move.mean_reward DESC
              LIMIT 1
              LET visited = PUSH(path.vertices, next)
              {_LABELS}
              RETURN {{vertices: visited{_LABELLED}, edges: PUSH(path.edges, move)}}""",
        state="",
        depth=20,
        above=0,
    ),
    _saved(
        "the worst actions",
        f"""
        // The loss is how much less an action is worth than its state.
        FOR s IN state_nodes
          FILTER s.{_IN_POLICY}
          FOR move IN state_moves
            FILTER move._from == s._id AND NOT move.best AND move.q < s.value
            COLLECT key = s._key, state = s.state, action = move.action, q = move.q,
              loss = s.value - move.q, better = s.best_action
              AGGREGATE tries = SUM(move.count)
            SORT loss DESC, key
            LIMIT @limit
            RETURN {{state, action, q, loss, better, tries}}""",
        limit=20,
    ),
    _saved(
        "episodes",
        f"""
        // The latest come first. Read one with the query "a chat's transcript" or "an episode".
        FOR e IN episode_records
          FILTER e.{_IN_POLICY}
          SORT e.updated_at DESC, e._key
          LIMIT @limit
          RETURN {{episode: e.id, kind: e.kind, steps: e.size, rating: e.rating,
            context: JSON_PARSE(e.context), started_at: e.started_at, updated_at: e.updated_at}}""",
        limit=100,
    ),
    _saved(
        "a chat's transcript",
        f"""{_STEPS}
            FOR stored IN turn_messages
              FILTER stored._key == n._key
              FOR place IN 0..(LENGTH(stored.messages) - 1)
                SORT n.index, place
                RETURN MERGE({{turn: n.index}}, stored.messages[place])""",
        episode="",
    ),
    _saved(
        "an episode",
        f"""{_STEPS}
            SORT n.index
            LET turn = JSON_PARSE(n.context)
            RETURN {{start_node: n._id, state: n.state, action: n.action, arguments: turn.arguments,
              reply: turn.reply, reward: n.total_reward}}""",
        episode="",
    ),
    _saved(
        "reload after editing by hand",
        f"""
        // Edits in the UI bypass the change log. A new epoch makes every process read the policy again.
        FOR head IN policy_heads
          FILTER head.{_IN_POLICY}
          UPDATE head WITH {{epoch: RANDOM_TOKEN(32)}} IN policy_heads
          RETURN NEW.policy""",
    ),
]


def as_json() -> str:
    """The queries as the file that schema/arango-queries.json holds."""
    return json.dumps(SAVED_QUERIES, indent=2) + "\n"


if __name__ == "__main__":
    sys.stdout.write(as_json())
