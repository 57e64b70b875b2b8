"""What a report's page says to a reader who does not know graphmem: its terms, and what it covers."""

import re

from graphmem.records.figures import counted
from graphmem.records.report_parts import Findings

EPISODE = "An episode is one run of the agent, such as one chat or one task."
RATING = "A rating is the score that a person or a test gave an episode. Higher is better."
INTERVAL = (
    "A range in brackets is a 95% interval: the true figure is likely to lie in it. The fewer episodes, the "
    "wider it is."
)
UNRATED = (
    "No episode was given a score for how well it went, so this report cannot say how often the agent "
    "succeeds. Errors and their fixes need no score."
)
LIFT = (
    "graphmem can advise the agent from its past runs. To test that advice, episodes are picked at random to "
    "go without it: they are held out. The difference between the two groups' mean ratings is called the "
    "lift. Episodes from outside the test are in neither group."
)
NO_LIFT = (
    "graphmem can advise the agent from its past runs. Whether that helps was not measured here: it takes "
    "some episodes that go without advice, to compare with."
)
HABIT = (
    "A habit is something that the agent does again and again, and that goes with lower ratings. Its cost is "
    "how much rating an episode loses with it on average, against doing otherwise on a similar task."
)
ERROR = (
    "These are errors that the agent's tools gave in two episodes or more, the most widespread first. An "
    "episode got past an error if the failed call, or another in its place, soon worked, or if the episode "
    "went on to succeed. A turn is one reply or round of tool calls, and an error costs the turns that "
    "failed with it or were spent getting past it."
)
NO_ERRORS = "No error of a tool was found in two episodes or more."
CORRECTION = "A correction is something that a user told the agent to do, or not to do, from then on."
LESSON = (
    "A lesson is a short piece of advice that is shown to the agent in some episodes and withheld in others. "
    "Its lift is how much higher the episodes that were shown it were rated. A proven lesson raises the "
    "ratings. A retired one lowers them or adds next to nothing, and is no longer shown. Of one on trial, "
    "nothing is sure yet."
)
GAP = (
    "In what is quoted from episodes, “…” stands for something left out: words that may be private, such as "
    "names and numbers, or a part that was cut for length."
)
EXCERPTS = "An arrow marks the step in question."
CHART = "A dot is a mean rating, and its line is the interval. Further right is better."

# A report has its filter only in its summary, between the count of episodes and that of ratings.
_FILTER = re.compile(r"[\d,]+ episodes? (.+?)(?:, (?:all|none of them|[\d,]+) rated\.|\.\Z)", re.DOTALL)
_HINT_FOR_THE_OWNER = re.compile(r" If a `context` item [^.]*\.")
_DATES = {"week": "the week of {0.day} {0:%B %Y}", "month": "{0:%B %Y}", "year": "{0:%Y}"}


def introduction(report: Findings) -> str:
    return (
        f"This report sums up the runs of an AI agent, {counted(report.episodes, 'episode')} in all, to show "
        "where it goes wrong and what helps. It was made by graphmem, a tool that records an agent's runs "
        "and learns from them."
    )


def coverage(report: Findings) -> dict[str, str]:
    """Whose episodes the report is of, from when, and how they were chosen."""
    chosen = _FILTER.match(report.summary)
    return {
        "Agent": f"“{report.policy}”, the name under which its runs are stored",
        **({"Dates": _dates(report)} if report.periods else {}),
        "Filter": f"Only episodes {chosen[1]}" if chosen else "None: all of its stored episodes",
    }


def rated_share(report: Findings) -> str:
    if report.rated == report.episodes:
        return "All are rated."
    return f"{report.rated:,} {'is' if report.rated == 1 else 'are'} rated, and only those are in a mean."


def success(report: Findings) -> str:
    if report.success is None:
        return ""
    return f"An episode rated {report.success:g} or more counts as a success."


def habits_found(report: Findings) -> str:
    """What was found or could not be tested, less the hint at an option, which the reader cannot set."""
    return _HINT_FOR_THE_OWNER.sub("", report.habits_summary)


def _dates(report: Findings) -> str:
    ends = report.periods[0].start, report.periods[-1].start
    names = dict.fromkeys(map(_DATES.get(report.period, "{0.day} {0:%B %Y}").format, ends))
    span = " to ".join(names)
    return f"{span[0].upper()}{span[1:]} (UTC). Runs that were logged with no time are dated by their import."
