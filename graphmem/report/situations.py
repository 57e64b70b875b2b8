"""The learned situations, as people see them."""

from collections import defaultdict

from graphmem.models.ranker import Ranker
from graphmem.records.steps import Situation
from graphmem.replica.rules_in_force import Bans
from graphmem.replica.stored_log import StoredLog
from graphmem.values.wary import wary


def situations(log: StoredLog) -> dict[int, Situation]:
    """The learned situations, keyed by the state that stands for each, with the most visited first."""
    table, chart = log.names, log.model.chart(log, None)
    wordings = defaultdict(list)
    for node, state in zip(chart.nodes(chart.members).tolist(), chart.members.tolist(), strict=True):
        wordings[node].append(table.label(state))
    tried = Ranker(wary(chart.values), table.action_names, None).own_of(list(wordings))
    bans = Bans.of(log.snapshot.head, None)
    allowed = bans.allowed(log, tried, table.actions.numbers, chart.leaders) if bans else tried
    found = {
        node: Situation(
            text=texts[0],
            wordings=texts,
            value=best[0].value if best else None,
            best_action=best[0].action if best else None,
            steps=sum(choice.count for choice in tried.get(node) or ()),
        )
        for node, texts in wordings.items()
        for best in [list(allowed.get(node) or ())]
    }
    return dict(sorted(found.items(), key=lambda item: (-item[1].steps, item[1].text)))
