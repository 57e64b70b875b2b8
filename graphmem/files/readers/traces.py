"""OTLP in files. A trace may span files, so its spans wait until the last one has been read."""

from typing import Any

from graphmem.chats.traces import otlp
from graphmem.episodes.traces import MUTE, Arrival
from graphmem.errors import InvalidInputError
from graphmem.files.readers.reader import Reader
from graphmem.files.scratch.area import Target

LISTS = ("resourceSpans", "resource_spans")


def is_traces(content: object) -> bool:
    return hasattr(content, "scope_spans") or (
        isinstance(content, dict) and not content.keys().isdisjoint(LISTS)
    )


class TraceReader(Reader):
    def take(self, place: str, content: Any) -> None:
        resources = [content] if hasattr(content, "scope_spans") else otlp.request_of(content).resource_spans
        for span in otlp.spans_of(resources):
            try:
                arrival = Arrival.of(span, self.options.policy)
            except InvalidInputError as error:
                self.staging.bad_rows.add(f"{place}, span {span.id[:16]}", error)
                continue
            self.staging.tallies[MUTE] += arrival.is_mute
            if arrival.call:
                self.staging.taken += 1
                self.staging.targets.setdefault(arrival.policy, Target(kind="steps"))
            if arrival.call or arrival.run or arrival.session:
                self.staging.spans.add([arrival.policy, arrival.trace], arrival)
