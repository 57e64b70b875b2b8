"""A policy's report, which shows where its agent loses and whether the memory helps."""

from dataclasses import dataclass

from graphmem.records.figures import paragraphs
from graphmem.records.report_parts import Findings


@dataclass(frozen=True, slots=True, kw_only=True)
class Report(Findings):
    """A report on a policy's episodes: where the agent loses, and whether the advice helps.

    Its texts are masked as the policy's `examples` setting says. `str()` gives the report in words.
    """

    def __str__(self) -> str:
        return "\n\n".join(paragraphs(self))

    def to_html(self) -> str:
        """The report as one HTML page, which needs no script and no network."""
        from graphmem.records.report_page import page  # It would slow every import.

        return page(self)
