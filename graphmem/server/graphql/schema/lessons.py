"""Lessons and the owner's rules: their types, and the fields that read and write them."""

import graphmem
from graphmem.api.lessons import Experience
from graphmem.api.policy import Policy
from graphmem.records import lessons
from graphmem.server.graphql.schema.arguments import Arguments, PolicyName, takes
from graphmem.server.graphql.schema.descriptions import Info, gives, output
from graphmem.server.graphql.schema.mirrors import enum_of, mirror_of
from graphmem.server.graphql.schema.policies import Estimate

enum_of(
    lessons.LessonStatus,
    "LessonStatus",
    "What a lesson's trial has shown.",
    trial="It is on trial. `advise` withholds it from some chats, at first from half of them.",
    proven="It helps. `advise` seldom withholds it.",
    retired="It harms, or is of no use. `advise` does not show it.",
)
enum_of(lessons.RuleKind, "RuleKind", "What a rule does.", teach="It shows a text.", ban="It bans an action.")


@mirror_of(graphmem.Lesson)
class Lesson:
    """A short text that is shown for similar tasks, with what is known of its usefulness."""

    lift: Estimate | None


@mirror_of(graphmem.Rule)
class Rule:
    """A text to show or an action to ban, which the owner has set. A rule is never withheld."""


@output
class LessonQueries:
    """The fields of `Query` that give lessons and rules."""

    @gives(list[Lesson])
    @takes(Experience.retrieve)
    def experiences(self, info: Info, arguments: Arguments) -> list[graphmem.Lesson]:
        """MemRL's retrieval: the most useful lessons of the most similar tasks, best first."""
        return info.context.memory.experience.retrieve(**arguments)

    @gives(list[Lesson])
    @takes(Policy.lessons)
    def lessons(
        self, info: Info, arguments: Arguments, policy: PolicyName = "default"
    ) -> list[graphmem.Lesson]:
        """A page of a policy's lessons, in the order written."""
        return info.context.memory.policy(policy).lessons(**arguments)

    @gives(list[Rule])
    def rules(self, info: Info, policy: PolicyName = "default") -> list[graphmem.Rule]:
        """The policy's rules, oldest first."""
        return info.context.memory.policy(policy).rules()


@output
class LessonMutations:
    """The fields of `Mutation` that write lessons and rules."""

    @gives(Lesson)
    @takes(Experience.write)
    def write_experience(self, info: Info, arguments: Arguments) -> graphmem.Lesson:
        """Store a lesson."""
        return info.context.memory.experience.write(**arguments)

    @gives(list[Lesson])
    @takes(Experience.feedback)
    def feedback(self, info: Info, arguments: Arguments) -> list[graphmem.Lesson]:
        """Move each lesson's utility toward the reward, and give the lessons."""
        return info.context.memory.experience.feedback(**arguments)

    @gives(list[Lesson])
    @takes(Experience.update_q)
    def update_q(self, info: Info, arguments: Arguments) -> list[graphmem.Lesson]:
        """Give `feedback` to every lesson with exactly that intent, and give those lessons."""
        return info.context.memory.experience.update_q(**arguments)

    @gives(list[Lesson])
    def learn(self, info: Info, policy: PolicyName = "default") -> list[graphmem.Lesson]:
        """Write lessons from fixes, corrections and rated chats, and give those that are new or reworded."""
        return info.context.memory.policy(policy).learn()

    @gives(Rule)
    @takes(Policy.teach)
    def teach(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> graphmem.Rule:
        """Add a rule that has `advise` and `explain` show a text first. The same rule is stored once."""
        return info.context.memory.policy(policy).teach(**arguments)

    @gives(Rule)
    @takes(Policy.ban)
    def ban(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> graphmem.Rule:
        """Add a rule that keeps an action from being advised, planned or chosen. Its steps stay stored."""
        return info.context.memory.policy(policy).ban(**arguments)

    @gives(bool)
    @takes(Policy.drop_rule)
    def drop_rule(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> bool:
        """Remove a rule, and give whether it existed."""
        return info.context.memory.policy(policy).drop_rule(**arguments)

    @gives(int)
    @takes(Policy.rename_action)
    def rename_action(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> int:
        """Move an action's steps, bans and lessons to its new name, and give the number of its steps."""
        return info.context.memory.policy(policy).rename_action(**arguments)
