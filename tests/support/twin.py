"""The backup, with fallbacks and decay, written as plainly as they can be."""

from collections import defaultdict

import networkx as nx

END, UNFINISHED = object(), object()


class Twin:
    """`nodes` are RewardMemory records, and `edges` pairs of ids, which may also be of `context`'s."""

    def __init__(self, nodes, edges, discount, *, horizon=None, half_life=None, observed=False, context=()):
        self.graph = nx.DiGraph()
        self.graph.add_nodes_from((node.id, {"node": node}) for node in [*nodes, *context])
        self.graph.add_edges_from(edges)
        self.discount = discount
        self.scale = max((abs(reward_of(node)) for node in nodes), default=0)
        self.pairs = defaultdict(lambda: defaultdict(list))
        for node in nodes:
            self.pairs[state_of(node)][node.action].append(node)
        self.seen = {
            state: {action: self._sightings(tries, half_life) for action, tries in actions.items()}
            for state, actions in self.pairs.items()
        }
        self.n = {
            state: {action: effective_count(weights(tries, half_life)) for action, tries in actions.items()}
            for state, actions in self.pairs.items()
        }

        self.value = dict.fromkeys(self.pairs, 0.0)
        self.fallback = dict.fromkeys(self.pairs, 0.0)
        for _ in range(horizon or 10**6):
            self.returns = {s: {a: self._returns(s, a) for a in self.seen[s]} for s in self.seen}
            self.q = {s: {a: mean(r) for a, r in of.items()} for s, of in self.returns.items()}
            before = self.value, self.fallback
            self.fallback = {state: self._fallback(state) for state in self.seen}
            self.value = {
                s: mean([(self.n[s][a], q[a]) for a in q]) if observed else max(q.values())
                for s, q in self.q.items()
            }
            moves = [abs(self.value[s] - before[0][s]) for s in self.seen]
            moves += [abs((self.fallback[s] or 0) - (before[1][s] or 0)) for s in self.seen]
            is_first = any((self.fallback[s] is None) != (before[1][s] is None) for s in self.seen)
            if not horizon and not is_first and max(moves, default=0) <= 1e-10 * self.scale:
                break

    def _sightings(self, nodes, half_life):
        return [
            (weight / len(nexts), reward_of(node), next)
            for node, weight in zip(nodes, weights(nodes, half_life), strict=True)
            for nexts in [self._nexts(node)]
            for next in nexts
        ]

    def _nexts(self, node):
        if node.terminated:
            return [END]
        if targets := list(self.graph.successors(node.id)):
            return [state_of(self.graph.nodes[target]["node"]) for target in targets]
        if node.next_state or node.next_state_key:
            return [name(node.next_state, node.next_state_key)]
        return [UNFINISHED if node.truncated or node.episode else END]

    def _is_known(self, next):
        return next is END or next in self.value

    def _returns(self, state, action):
        def onward(reward, next):
            if self._is_known(next):
                return self.value.get(next, 0.0)
            return min(0, reward) if self.fallback[state] is None else self.fallback[state]

        seen = self.seen[state][action]
        others = [(w, onward(r, next)) for w, r, next in seen if next is not UNFINISHED]
        return [
            (w, r + self.discount * (mean(others) if next is UNFINISHED and others else onward(r, next)))
            for w, r, next in seen
        ]

    def _fallback(self, state):
        known = [
            [
                (w, r + self.discount * self.value.get(next, 0.0))
                for w, r, next in seen
                if self._is_known(next)
            ]
            for seen in self.seen[state].values()
        ]
        return min(0, max(mean(k) for k in known if k)) if any(known) else None


def name(text, key):
    """A state, as the keywords that the API takes."""
    return (("state", None), ("state_key", key)) if key else (("state", text.strip()),)


def state_of(node):
    return name(node.state, node.state_key)


def reward_of(node):
    return node.reward + (node.final_reward or 0)


def mean(weighted):
    return sum(w * x for w, x in weighted) / sum(w for w, _ in weighted)


def weights(nodes, half_life):
    newest = max(node.created_at for node in nodes)
    return [2 ** ((node.created_at - newest) / half_life) if half_life else 1 for node in nodes]


def effective_count(weights):
    return sum(weights) ** 2 / sum(w * w for w in weights)


def twin_of(mem, policy="default", **options):
    """The twin of what the store holds."""
    nodes = mem.reward.get_by_policy(policy, limit=10**6)
    edges = [(node.id, later["id"]) for node in nodes for later in mem.reward.get_successor_states(node.id)]
    settings = mem.policy(policy).configure()
    return Twin(nodes, edges, settings.discount, half_life=settings.half_life, **options)


def assert_values_agree(backup, twin):
    assert backup.converged
    for state, actions in twin.q.items():
        assert abs(backup.value(**dict(state)) - twin.value[state]) <= 1e-6 * twin.scale, state
        for action, q in actions.items():
            assert abs(backup.q(action=action, **dict(state)) - q) <= 1e-6 * twin.scale, (state, action)


def assert_rankings_agree(policy, twin, horizon=None):
    """Advice has each tried action, in order. Luck and loops only ever lower a value."""
    margin = 1e-5 * twin.scale
    for state, actions in twin.q.items():
        own = [advice for advice in policy.rank_actions(**dict(state), horizon=horizon) if advice.exact]
        assert {advice.action: advice.count for advice in own} == {
            action: len(nodes) for action, nodes in twin.pairs[state].items()
        }
        for place, advice in enumerate(own):
            assert advice.downside <= advice.value <= actions[advice.action] + margin
            assert advice.score >= max(later.score for later in own[place:]) - 30 * margin
