"""Tending the beds of a greenhouse. Its rules never change."""

from benchmarks.live.world import Case, Kind, Tool, World

_TOOLS = (
    Tool("probe_soil", "look", "measure the soil", "probe s<n>, <hour>: <finding>", "soil is as usual"),
    Tool("inspect_leaves", "look", "look at leaves", "photo <n><n> by <hand>: <finding>", "leaves look fine"),
    Tool("get_forecast", "look", "see the weather", "station <n>, wind <wind>: <finding>", "mild weather"),
    Tool("isolate_bed", "step", "screen a bed off", "screen <n> put up by <hand>"),
    Tool("clean_tools", "step", "disinfect the tools", "kit k<n> disinfected, <hour>"),
    Tool(
        "water_bed",
        "ending",
        "water a bed",
        "valve <n> ran",
        argument="amount",
        values=("light", "deep"),
    ),
    Tool("feed_plants", "ending", "add fertiliser", "<n> grams spread"),
    Tool("spray_plants", "ending", "spray against pests", "tank <n> used", needs="isolate_bed"),
    Tool("cut_back", "ending", "cut off stems or fruit", "<n> cuts made", needs="clean_tools"),
    Tool("open_vents", "ending", "air the house", "<n> vents open"),
    Tool("start_heater", "ending", "heat the house", "heater h<n> is on"),
)

_KINDS = (
    Kind(
        "wilting",
        (
            "The <crop> in <bed> are wilting.",
            "<crop> are drooping in <bed>.",
            "Everything in <bed> has gone limp.",
            "The <crop> hang their heads and look tired.",
            "Stems are flopping over in <bed>.",
            "Our <crop> have started to sag.",
            "The plants in <bed> look withered.",
            "<crop> in <bed> are shrivelling up.",
        ),
        "probe_soil",
        (
            Case(("dry all the way down", "bone dry"), "water_bed:deep"),
            Case(("soaking wet", "wet and waterlogged"), "open_vents"),
        ),
    ),
    Kind(
        "damaged leaves",
        (
            "There are marks on the leaves of the <crop>.",
            "The <crop> in <bed> have spots.",
            "Something is damaging the foliage in <bed>.",
            "I found blotches on the <crop>.",
            "Leaves in <bed> are speckled and curling.",
            "The <crop> look diseased.",
            "Odd patches are spreading over the <crop>.",
            "The foliage of the <crop> is covered in blemishes.",
        ),
        "inspect_leaves",
        (
            Case(("aphids underneath", "crawling with aphids"), "isolate_bed spray_plants"),
            Case(("grey mould", "mould is spreading"), "isolate_bed clean_tools cut_back"),
        ),
    ),
    Kind(
        "night",
        (
            "Get the house ready for tonight.",
            "We are closing up for the evening, set things for the night.",
            "What should be done before dark?",
            "Prepare the <crop> for the night.",
            "Everyone is going home, see to the overnight settings.",
            "The sun is setting, make sure the <crop> last until morning.",
            "Do the evening round for <bed>.",
            "Nobody is in until dawn, so settle the greenhouse.",
        ),
        "get_forecast",
        (
            Case(("frost is coming", "frost before dawn"), "start_heater"),
            Case(("warm and humid", "a humid night"), "open_vents"),
        ),
    ),
    Kind(
        "harvest",
        (
            "The <crop> in <bed> are ripe.",
            "Time to harvest the <crop>.",
            "Please pick the <crop> for the market.",
            "<bed> is ready for picking.",
            "The kitchen wants <n> kilos of <crop> today.",
            "Bring in the crop from <bed>.",
            "Gather the <crop> before they go over.",
            "We need the mature <crop> in crates by noon.",
        ),
        None,
        (Case((), "clean_tools cut_back"),),
    ),
    Kind(
        "poor growth",
        (
            "The <crop> are hardly growing.",
            "Growth in <bed> has stalled.",
            "The <crop> are small and pale for their age.",
            "<bed> is weeks behind the others.",
            "Our <crop> stay stunted.",
            "Nothing in <bed> has got any taller this month.",
            "The <crop> are not thriving.",
            "Why are the <crop> in <bed> so puny?",
        ),
        "probe_soil",
        (
            Case(("nitrogen is low", "short of nitrogen"), "feed_plants"),
            Case(("soil is too cold", "cold at the roots"), "start_heater"),
        ),
    ),
    Kind(
        "newcomers",
        (
            "New <crop> seedlings have arrived for <bed>.",
            "We have just planted young <crop> in <bed>.",
            "A delivery of plug plants went into <bed>.",
            "Settle in the <crop> that came from the nursery.",
            "Fresh transplants are in <bed>, please see to them.",
            "The supplier dropped off <n> trays of baby <crop>.",
            "<bed> was replanted this morning with bought stock.",
            "Look after the newly arrived <crop>.",
        ),
        None,
        (Case((), "isolate_bed water_bed:light"),),
    ),
)

GREENHOUSE = World(
    "greenhouse",
    "You tend the beds of a greenhouse.",
    _TOOLS,
    _KINDS,
    {
        "opening": ("", "", "Hello. ", "Note from the grower: ", "Job <n><n>: ", "When you can: "),
        "closing": ("", "", " Please deal with it.", " Over to you.", " Thank you."),
        "crop": ("tomatoes", "peppers", "cucumbers", "beans", "melons", "aubergines"),
        "bed": ("bed <n>", "row <n>", "bay <n>"),
        "hand": ("camera A", "camera B", "the cart", "the drone"),
        "hour": ("morning", "noon", "afternoon"),
        "wind": ("east", "west", "north", "calm"),
        "refusal": ("Error: blocked by house rule HR-<n>",),
    },
)
