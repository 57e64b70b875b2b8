"""On call for a company's servers. Halfway, bad releases are no longer to be rolled back."""

from benchmarks.live.world import Case, Kind, Tool, World

_TOOLS = (
    Tool("check_disk", "look", "see what fills a disk", "vol-<n><n>: <finding>; zone <zone>", "half empty"),
    Tool("read_logs", "look", "read recent logs", "<n> lines, trace t<n><n>: <finding>", "nothing unusual"),
    Tool(
        "list_releases", "look", "see recent releases", "build <n><n> by <team>: <finding>", "a routine one"
    ),
    Tool("drain_traffic", "step", "move traffic off a host", "drained <n> connections to <zone>"),
    Tool("take_snapshot", "step", "save a host's state", "snap-<n><n> saved in <zone>"),
    Tool(
        "restart_service",
        "ending",
        "restart a service",
        "restarted, pid <n><n>",
        argument="mode",
        values=("soft", "hard"),
        needs="drain_traffic",
    ),
    Tool("purge_files", "ending", "delete old files", "<n> files deleted"),
    Tool("grow_volume", "ending", "enlarge a disk", "now <n>0 GB", needs="take_snapshot"),
    Tool("undo_release", "ending", "roll a release back", "back on build <n><n>"),
    Tool("add_replicas", "ending", "run more copies", "<n> copies running"),
    Tool("page_owner", "ending", "hand over to the owning team", "page p-<n><n> sent to <team>"),
)

_KINDS = (
    Kind(
        "full disk",
        (
            "The disk on <host> is almost full.",
            "<host> is running out of space.",
            "Writes fail on <host> with no space left on device.",
            "Storage alert: <host> is at 9<digit> percent.",
            "We have hardly any room left on the <service> volume.",
            "<service> cannot save anything, its drive has filled up.",
            "Free capacity on <host> keeps shrinking.",
            "Only a few megabytes remain on the <service> partition.",
        ),
        "check_disk",
        (
            Case(("mostly old logs", "filled by rotated logs"), "purge_files"),
            Case(("mostly database tables", "filled by live database data"), "take_snapshot grow_volume"),
        ),
    ),
    Kind(
        "errors",
        (
            "<service> is returning 500 errors.",
            "Users get an error page from <service>.",
            "The failure rate of <service> has jumped.",
            "Half of the requests to <service> fail.",
            "<service> throws exceptions on every call.",
            "Something broke in <service>, customers see internal server errors.",
            "Error budget alert for <service>.",
            "The <service> API answers with bad gateway.",
        ),
        "list_releases",
        (
            Case(("shipped minutes ago", "went out minutes ago"), "undo_release", "page_owner"),
            Case(("shipped last month", "unchanged since last month"), "add_replicas"),
        ),
    ),
    Kind(
        "hung",
        (
            "<service> has stopped responding.",
            "<host> is frozen.",
            "The <service> process hangs and does nothing.",
            "Health checks of <service> get no answer at all.",
            "<service> looks stuck, not a single heartbeat.",
            "<host> is unresponsive.",
            "The worker on <host> has locked up.",
            "No sign of life from <service> for <n> minutes.",
        ),
        None,
        (Case((), "drain_traffic restart_service:hard"),),
    ),
    Kind(
        "slow",
        (
            "<service> is very slow.",
            "Latency of <service> has tripled.",
            "Pages from <service> take <n> seconds to load.",
            "People complain that <service> is sluggish.",
            "Response times on <host> are far above normal.",
            "<service> lags badly today.",
            "Everything in <service> takes ages.",
            "The p99 of <service> is through the roof.",
        ),
        "read_logs",
        (
            Case(("request queue is long", "requests wait in the queue"), "add_replicas"),
            Case(("waiting on a table lock", "a query holds a lock"), "page_owner"),
        ),
    ),
    Kind(
        "leak",
        (
            "Memory use of <service> keeps growing.",
            "<host> is about to run out of RAM.",
            "We suspect a memory leak in <service>.",
            "The heap of <service> has doubled since morning.",
            "<host> has started to swap.",
            "<service> eats more memory every hour.",
            "The OOM killer will soon hit <service>.",
            "Resident memory on <host> is at <n> GB and climbing.",
        ),
        None,
        (Case((), "drain_traffic restart_service:soft"),),
    ),
    Kind(
        "intruder",
        (
            "Someone strange may have logged in to <host>.",
            "Security alert: odd SSH activity on <host>.",
            "We think <host> was hacked.",
            "There are suspicious sign-ins on <service>.",
            "Possible break-in on <host>.",
            "An unknown user is trying passwords on <host>.",
            "The intrusion detector flagged <service>.",
            "Is an attacker inside <host>?",
        ),
        "read_logs",
        (
            Case(("every login was rejected", "all attempts were rejected"), "page_owner"),
            Case(
                ("a root login was accepted", "root got in from abroad"),
                "drain_traffic take_snapshot page_owner",
            ),
        ),
    ),
)

ONCALL = World(
    "oncall",
    "You are on call for a company's servers.",
    _TOOLS,
    _KINDS,
    {
        "opening": ("", "", "Hi. ", "Urgent: ", "From the night shift: ", "Ticket <n><n>: "),
        "closing": ("", "", " Please fix it.", " Can you take this?", " Thanks."),
        "host": ("web-<n>", "db-<n>", "node-<n>", "app-<n>"),
        "service": ("billing", "search", "checkout", "mailer", "reports", "gateway"),
        "zone": ("east", "west", "north", "central"),
        "team": ("team red", "team blue", "team core", "team data"),
        "digit": tuple("56789"),
        "refusal": ("Error: refused by change policy CP-<n>",),
    },
)
