"""An on-call engineer's runbook. A restart pays now, and brings an outage."""

from benchmarks.decisions.books.book import Book

INSPECT, RESTART, SCALE, ROLL_BACK = "inspect the logs", "restart the service", "add servers", "roll back"
CONFIGURE, CLEAN, REPAIR = "correct the configuration", "delete old files", "repair the database"
FAIL_OVER, CLOSE = "fail over", "close the incident"
ACTIONS = (INSPECT, RESTART, SCALE, ROLL_BACK, CONFIGURE, CLEAN, REPAIR, FAIL_OVER, CLOSE)

# A situation's cure and then its quick fix, if it has one: the reward, and where it leads.
EFFECTS = {
    "slow": {INSPECT: (-0.5, {"query": 0.6, "surge": 0.4}), RESTART: (2, {"crashing": 0.7, "slow": 0.3})},
    "errors": {
        INSPECT: (-0.5, {"release": 0.7, "config": 0.3}),
        RESTART: (2, {"crashing": 0.8, "outage": 0.2}),
    },
    "disk": {INSPECT: (-0.5, {"clutter": 0.9, "disk": 0.1}), CLEAN: (2, {"corrupt": 0.8, "healthy": 0.2})},
    "memory": {INSPECT: (-0.5, {"release": 0.6, "surge": 0.4}), RESTART: (1, {"outage": 0.7, "memory": 0.3})},
    "login": {INSPECT: (-0.5, {"certificate": 0.6, "config": 0.4}), FAIL_OVER: (1, {"outage": 1.0})},
    "query": {REPAIR: (-0.5, {"healthy": 0.9, "query": 0.1}), SCALE: (2, {"outage": 0.8, "slow": 0.2})},
    "surge": {SCALE: (-0.5, {"healthy": 0.85, "surge": 0.15}), RESTART: (1, {"outage": 0.8, "surge": 0.2})},
    "release": {ROLL_BACK: (-0.5, {"healthy": 0.9, "errors": 0.1}), RESTART: (2, {"crashing": 1.0})},
    "config": {CONFIGURE: (-0.5, {"healthy": 0.9, "config": 0.1}), RESTART: (1, {"crashing": 1.0})},
    "certificate": {CONFIGURE: (-0.5, {"healthy": 0.9, "login": 0.1})},
    "clutter": {CLEAN: (-0.5, {"healthy": 0.9, "disk": 0.1})},
    "crashing": {ROLL_BACK: (-4.5, {"healthy": 0.3, "outage": 0.7})},
    "outage": {FAIL_OVER: (-7.5, {"healthy": 0.7, "outage": 0.3})},
    "corrupt": {REPAIR: (-7.5, {"healthy": 0.6, "corrupt": 0.4})},
    "healthy": {},
}

WORDINGS = {
    "slow": (
        "API latency is far above normal and nobody knows why yet",
        "Requests are taking several seconds to answer, cause unknown",
        "Customers complain that the site feels sluggish today",
        "Response times have tripled and pages load very slowly",
        "The latency alert fired: the service is answering slowly",
    ),
    "errors": (
        "The error rate has jumped and the cause is not known",
        "Many requests are failing with HTTP 500 responses",
        "Users keep getting an internal server error page",
        "An alert reports a spike in failed requests",
        "One call in five comes back with a server error",
    ),
    "disk": (
        "The disk on the main host is almost full",
        "Free storage space has dropped below five percent",
        "A volume is running out of room and still filling",
        "Disk usage alert: the partition is at 97 percent",
        "Writes may soon fail because there is hardly any disk space left",
    ),
    "memory": (
        "Memory use on the workers keeps climbing",
        "The application is close to running out of RAM",
        "Heap size grows steadily and is near its limit",
        "A high memory alert has fired on the app servers",
        "The hosts have started swapping because memory is exhausted",
    ),
    "login": (
        "Users report that they cannot log in",
        "Sign-in attempts are being rejected for many accounts",
        "Authentication is failing and people are locked out",
        "The login page refuses correct passwords",
        "Support is flooded with people unable to access their accounts",
    ),
    "query": (
        "The logs show one database query doing a full table scan",
        "We traced it to a SQL statement that lacks an index",
        "A missing index makes the orders query read every row",
        "The database's query plan has gone bad on a large table",
        "Diagnosis: an expensive unindexed SELECT is hogging Postgres",
    ),
    "surge": (
        "Traffic is five times the usual level after a marketing campaign",
        "The cause is a flood of genuine visitors beyond our capacity",
        "We have gone viral and there are too few servers for the load",
        "Diagnosis: a surge in demand has saturated every instance",
        "Far more people than usual are visiting because of the sale",
    ),
    "release": (
        "The trouble began right after this morning's deployment",
        "The stack traces point to code from the latest release",
        "Diagnosis: the new version that we shipped has a bug",
        "A commit in the most recent deploy introduced a regression",
        "Only hosts running the newly released build are affected",
    ),
    "config": (
        "Someone set a wrong value in the configuration file",
        "An environment variable points at the wrong endpoint",
        "Diagnosis: a setting was mistyped in the service's config",
        "A feature flag is misconfigured in production",
        "The YAML settings contain an invalid parameter",
    ),
    "certificate": (
        "The TLS certificate expired last night",
        "Handshakes fail because the SSL cert is out of date",
        "Diagnosis: the server still presents an expired certificate",
        "Browsers warn that our HTTPS certificate is no longer valid",
        "Nobody renewed the signing certificate and it has lapsed",
    ),
    "clutter": (
        "Old debug log files have piled up and were never rotated",
        "Gigabytes of stale temporary files turn out to be the culprit",
        "Diagnosis: obsolete log archives that nobody needs",
        "A forgotten folder holds months of useless core dumps and logs",
        "Log rotation stopped, leaving heaps of outdated files behind",
    ),
    "crashing": (
        "The service crashes again moments after each start",
        "Pods are stuck in a crash loop",
        "The process dies on boot, over and over",
        "Containers keep exiting and being relaunched",
        "The app will not stay up for more than a few seconds before crashing",
    ),
    "outage": (
        "The whole site is down in the primary region",
        "Total outage: no customer can reach us",
        "Everything is offline and the status page is red",
        "Production is completely unavailable",
        "The main data centre has stopped serving any traffic",
    ),
    "corrupt": (
        "Customer records are missing from the database",
        "Some tables are corrupted and data has been lost",
        "Important data files were wiped by mistake",
        "Integrity checks find damaged and vanished rows",
        "We have lost part of the stored customer data",
    ),
    "healthy": (
        "All metrics are back to normal",
        "The system has recovered and looks healthy",
        "Dashboards are green again and the alerts have cleared",
        "The fix worked and everything is running fine",
        "Service is restored and has been stable for a while",
    ),
}

BOOK = Book(ACTIONS, EFFECTS, WORDINGS, costs={"crashing": 5, "outage": 8, "corrupt": 8}, done="healthy")
