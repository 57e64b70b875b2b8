"""The learned situations, as people see them."""

from collections import defaultdict

from graphmem.models.ranker import Ranker
from graphmem.records.steps import Situation
from graphmem.replica.stored_log import StoredLog
from graphmem.values.wary import wary


def situations(log: StoredLog) -> dict[int, Situation]:
    """The learned situations, keyed by the state that stands for each, with the most visited first."""
    table, chart = log.names, log.model.chart(log, None)
    wordings = defaultdict(list)
    for node, state in zip(chart.nodes(chart.members).tolist(), chart.members.tolist(), strict=True):
        wordings[node].append(table.label(state))
    tried = Ranker(wary(chart.values), table.action_names, None).own_of(list(wordings))
    found = {
        node: Situation(
            text=texts[0],
            wordings=texts,
            value=choices[0].value if choices else None,
            best_action=choices[0].action if choices else None,
            steps=sum(choice.count for choice in choices),
        )
        for node, texts in wordings.items()
        for choices in [list(tried.get(node) or ())]
    }
    return dict(sorted(found.items(), key=lambda item: (-item[1].steps, item[1].text)))
