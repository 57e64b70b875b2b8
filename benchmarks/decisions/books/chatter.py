"""Small talk to put round a wording."""

COLLEAGUES = "Priya Tom Mei Carlos Fatima Jonas Aisha Pavel Grace Kenji Olga Sam".split()  # noqa: SIM905
OPENINGS = (
    "Morning, hope you had a good weekend.",
    "Sorry to interrupt your lunch.",
    "Hi, just back from the dentist.",
    "Hey, did you see the match last night?",
    "Hello from the train, patchy signal here.",
    "Quick one before my next meeting.",
    "Hi there, lovely weather for once.",
    "Me again, still waiting for my coffee.",
    "Evening, the kids are finally asleep.",
    "Hi, I am covering for a friend on holiday.",
)
CLOSINGS = (
    "Thanks a lot!",
    "There is cake in the kitchen, by the way.",
    "Shout if you need me.",
    "I am off at five today.",
    "See you at the team dinner.",
    "Any thoughts?",
    "I owe you a coffee.",
    "Say hello to your dog.",
)
