"""Lessons and the owner's rules: their types, and the fields that read and write them."""

import graphmem
from graphmem.api.lessons import Experience
from graphmem.api.policy import Policy
from graphmem.records import lessons
from graphmem.server.graphql.schema.arguments import Arguments, PolicyName, takes
from graphmem.server.graphql.schema.descriptions import Info, doc, gives, output
from graphmem.server.graphql.schema.mirrors import enum_of, mirror_of
from graphmem.server.graphql.schema.policies import Estimate

_EARNED = "The reward that the attempt earned."
_OF_A_RULE = {
    "when": "It holds where the request or the state is like this. Null: everywhere.",
    "context": "It holds only for askers whose context has all the items of this object.",
}

enum_of(
    lessons.LessonStatus,
    "LessonStatus",
    "What a lesson's trial has shown.",
    trial="Nothing yet. `advise` withholds it from some chats, at first from half.",
    proven="It helps. `advise` seldom withholds it.",
    retired="It harms, or is of no use. `advise` no longer shows it.",
)
enum_of(lessons.RuleKind, "RuleKind", "What a rule does.", teach="It shows a text.", ban="It bars an action.")


@mirror_of(graphmem.Lesson)
class Lesson:
    """A MemRL triplet: an intent, an experience, and its learned utility."""

    id = "Unique across the store. Pass it to `feedback`."
    policy = "The policy that holds it."
    intent = "The task that it was learned on."
    experience = "What was learned."
    q = "Its utility now. Higher has helped more."
    initial_q = "The utility that it started with."
    uses = "How many feedbacks it has had."
    similarity = "The cosine of its intent to the one asked about. Null unless retrieved."
    score = "What orders one retrieval, highest first. Null unless retrieved."
    context = "Whose it is, and of which project."
    sources = "The ids of the episodes that `learn` wrote it from."
    learned_from = "The policy that has those episodes. Null if it was written by hand."
    status = "What its trial has shown."
    lift: Estimate | None = doc(
        "The mean rating with it, less that without it. Its interval holds at every look. Null: unknown."
    )


@mirror_of(graphmem.Rule)
class Rule:
    """The owner's word. It holds from the next call, and is never withheld."""

    id = "Pass it to `dropRule`."
    kind = "What it does."
    text = "What it teaches. Null for a ban."
    action = "What it bans. Null for a text that is taught."
    when = _OF_A_RULE["when"]
    context = _OF_A_RULE["context"]
    created_at = "When it was added."


@output
class LessonQueries:
    """The fields of `Query` that give lessons and rules."""

    @gives(list[Lesson])
    @takes(
        Experience.retrieve,
        top_k_semantic="How many of the nearest intents to consider.",
        top_k_q="How many of their lessons to give.",
        q_weight="From 0, similarity alone, to 1, utility alone.",
        epsilon="The chance of a random sample instead, from 0 to 1.",
        context="Who asks. Other users' lessons are then left out.",
    )
    def experiences(self, info: Info, arguments: Arguments) -> list[graphmem.Lesson]:
        """MemRL's retrieval: the most useful lessons of the most similar tasks, best first."""
        return info.context.memory.experience.retrieve(**arguments)

    @gives(list[Lesson])
    @takes(Policy.lessons, status="Only those with this status.", limit="The size of the page.")
    def lessons(
        self, info: Info, arguments: Arguments, policy: PolicyName = "default"
    ) -> list[graphmem.Lesson]:
        """A page of a policy's lessons, in the order written."""
        return info.context.memory.policy(policy).lessons(**arguments)

    @gives(list[Rule])
    def rules(self, info: Info, policy: PolicyName = "default") -> list[graphmem.Rule]:
        """What the owner has taught and banned, the oldest first."""
        return info.context.memory.policy(policy).rules()


@output
class LessonMutations:
    """The fields of `Mutation` that write lessons and rules."""

    @gives(Lesson)
    @takes(
        Experience.write,
        experience="What was learned.",
        initial_q="The utility to start with.",
        id="Makes a retry safe. Null: a new id.",
    )
    def write_experience(self, info: Info, arguments: Arguments) -> graphmem.Lesson:
        """Store a lesson."""
        return info.context.memory.experience.write(**arguments)

    @gives(list[Lesson])
    @takes(Experience.feedback, ids="The lessons that were used, all in one policy.", reward=_EARNED)
    def feedback(self, info: Info, arguments: Arguments) -> list[graphmem.Lesson]:
        """Move each lesson's utility toward the reward, and give the lessons."""
        return info.context.memory.experience.feedback(**arguments)

    @gives(list[Lesson])
    @takes(Experience.update_q, reward=_EARNED)
    def update_q(self, info: Info, arguments: Arguments) -> list[graphmem.Lesson]:
        """`feedback`, for every lesson with exactly that intent."""
        return info.context.memory.experience.update_q(**arguments)

    @gives(list[Lesson])
    def learn(self, info: Info, policy: PolicyName = "default") -> list[graphmem.Lesson]:
        """Write lessons from fixes, corrections and rated chats, and give those that are new or reworded."""
        return info.context.memory.policy(policy).learn()

    @gives(Rule)
    @takes(Policy.teach, text="What the agent is to be told.", **_OF_A_RULE)
    def teach(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> graphmem.Rule:
        """Have `advise` and `explain` show a text first. Teaching the same again adds nothing."""
        return info.context.memory.policy(policy).teach(**arguments)

    @gives(Rule)
    @takes(Policy.ban, action="A planner's action, a tool, or a shell's program.", **_OF_A_RULE)
    def ban(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> graphmem.Rule:
        """Keep an action from being advised, planned or chosen. Its steps stay on record."""
        return info.context.memory.policy(policy).ban(**arguments)

    @gives(bool)
    @takes(Policy.drop_rule, id="The rule's id.")
    def drop_rule(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> bool:
        """Remove a rule of either kind. False if there was none."""
        return info.context.memory.policy(policy).drop_rule(**arguments)

    @gives(int)
    @takes(Policy.rename_action, old="The name that it is stored under.", new="The name that it has now.")
    def rename_action(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> int:
        """Carry an action's experience, bans and lessons over to its new name. Gives its number of steps."""
        return info.context.memory.policy(policy).rename_action(**arguments)
