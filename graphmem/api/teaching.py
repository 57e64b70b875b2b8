"""The calls by which a policy learns lessons, and by which its owner overrules it."""

from copy import deepcopy
from itertools import islice
from typing import Any

from graphmem import checks
from graphmem.api.review import Reviewing
from graphmem.lessons import listing, rules
from graphmem.records.lessons import Lesson, LessonStatus, Rule, RuleKind, checked_status
from graphmem.records.progress import Progress, unwatched
from graphmem.store.nodes import now, to_datetime
from graphmem.store.rules import new_rule, rules_of


class Teaching(Reviewing):
    """The calls by which a policy learns lessons, and by which its owner sets rules."""

    def learn(self, *, progress: Progress | None = None) -> list[Lesson]:
        """Write lessons from the policy's fixes, corrections and rated chats.

        The lessons go to the policy that `configure(lessons=)` names, or else to the policy "experience".
        Earlier lessons are brought up to date. A second call on the same chats writes nothing.

        Args:
            progress: A function that gets a stage's name and the share of it that is done.

        Returns:
            The lessons that are new or reworded.
        """
        from graphmem.lessons import learner  # SciPy would slow a first answer.

        return learner.learn(self._core, self.name, progress or unwatched)

    def lessons(
        self,
        status: LessonStatus | None = None,
        *,
        to_share: bool = False,
        limit: int = 100,
        after: str | None = None,
    ) -> list[Lesson]:
        """A page of this policy's lessons, in the order in which they were written.

        Args:
            status: Give only lessons with this status.
            to_share: Leave out credentials, and any lesson that only its own user may see.
            limit: The size of the page.
            after: The id of the last lesson on the previous page.

        Raises:
            NotFoundError: `after` names no lesson of this policy.
        """
        status, limit = checked_status(status), checks.count("limit", limit)
        after, core = checks.optional_name("after", after), self._core
        reader = None
        if checks.flag("to_share", to_share):
            from graphmem.report.lessons import reader_of

            reader = reader_of(core, self.name)
        return list(islice(listing.lessons_of(core, self.name, status, after, reader), limit))

    def teach(self, text: str, when: str | None = None, context: dict[str, Any] | None = None) -> Rule:
        """Add a rule that has `advise` and `explain` show a text first.

        A rule applies from the next call, in every process, and is never withheld. The same rule is stored
        once.

        Args:
            text: What to tell the agent.
            when: Apply the rule only where the request or the state is similar to this text. By default it
                applies everywhere.
            context: Apply the rule only to callers whose `context` has all of these items.

        Examples:
            >>> from graphmem import AgentMemory, MemoryConfig
            >>> chat = [{"role": "user", "content": "I want a refund."}]
            >>> with AgentMemory(MemoryConfig(path=":memory:")) as mem:
            ...     rule = mem.policy().teach("Ask for the order number first.")
            ...     rule.text in mem.policy().advise(chat, episode="t-1")
            True
        """
        return self._add_rule("teach", text, when, context)

    def ban(self, action: str, when: str | None = None, context: dict[str, Any] | None = None) -> Rule:
        """Add a rule that keeps an action from being advised, planned or chosen by `act`.

        The action's steps stay in the store. A rule applies from the next call, in every process.

        Args:
            action: A planner's action, a tool, or a shell program.
            when: Apply the rule only where the request or the state is similar to this text. By default it
                applies everywhere.
            context: Apply the rule only to callers whose `context` has all of these items.
        """
        return self._add_rule("ban", action, when, context)

    def rules(self) -> list[Rule]:
        """The policy's rules, oldest first."""
        return deepcopy(rules_of(self._core.store.head(self.name)))

    def drop_rule(self, id: str) -> bool:
        """Remove a rule, and give whether it existed.

        Args:
            id: The id of the rule.
        """
        return rules.drop(self._core, self.name, checks.name("id", id))

    def rename_action(self, old: str, new: str, *, progress: Progress | None = None) -> int:
        """Move an action's steps, bans and learned lessons to its new name.

        If the new name has steps of its own, the two actions become one. If the call is interrupted, call it
        again.

        Args:
            old: The name that the action is stored under.
            new: The name that the action has now.
            progress: A function that gets a stage's name and the share of it that is done.

        Returns:
            The number of steps that took the action.
        """
        from graphmem.analysis import runner
        from graphmem.lessons import renaming

        old, new, core = checks.name("old", old), checks.name("new", new), self._core
        renamed = renaming.rename_action(core, self.name, old, new, progress or unwatched)
        if renamed and (earlier := runner.stored_analysis(core, self.name)):
            runner.analyze_again(core, self.name, earlier.group_by, progress or unwatched)
        return renamed

    def _add_rule(self, kind: RuleKind, said: str, when: str | None, context: dict[str, Any] | None) -> Rule:
        rule = new_rule(kind, said, when, context, to_datetime(now()))
        return deepcopy(rules.add(self._core, self.name, rule))
