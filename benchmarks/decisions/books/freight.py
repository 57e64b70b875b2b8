"""A freight forwarder's runbook, in money. Its cases are longer, and several cures lead to one stage."""

from benchmarks.decisions.books.book import Book

ASK, TRACE, PAPERS, PAY = "ask the broker", "trace the shipment", "send new documents", "pay the charges"
REBOOK, TRUCK, PROMISE = "book another sailing", "send a truck", "promise a date"
CLAIM, APOLOGISE, INVOICE = "file an insurance claim", "offer a discount", "send the final invoice"

EFFECTS = {
    "held": {ASK: (-10, {"papers": 0.6, "duty": 0.4}), PROMISE: (30, {"furious": 0.8, "held": 0.2})},
    "silent": {
        TRACE: (-10, {"missed": 0.5, "misrouted": 0.5}),
        PROMISE: (30, {"furious": 0.9, "silent": 0.1}),
    },
    "papers": {PAPERS: (-10, {"released": 0.9, "held": 0.1}), PAY: (20, {"seized": 0.8, "papers": 0.2})},
    "duty": {PAY: (-15, {"released": 0.95, "duty": 0.05}), PAPERS: (20, {"seized": 0.7, "held": 0.3})},
    "missed": {REBOOK: (-15, {"released": 0.7, "held": 0.3}), PROMISE: (30, {"furious": 1.0})},
    "strike": {REBOOK: (-15, {"released": 0.8, "strike": 0.2}), TRUCK: (20, {"damaged": 0.7, "strike": 0.3})},
    "misrouted": {TRUCK: (-15, {"delivered": 0.8, "misrouted": 0.2})},
    "storage": {PAY: (-15, {"released": 0.9, "storage": 0.1}), ASK: (15, {"seized": 0.8, "storage": 0.2})},
    "released": {TRUCK: (-10, {"delivered": 0.85, "breakdown": 0.15})},
    "breakdown": {
        TRUCK: (-15, {"delivered": 0.9, "breakdown": 0.1}),
        PROMISE: (20, {"damaged": 0.9, "furious": 0.1}),
    },
    "damaged": {CLAIM: (-110, {"delivered": 0.6, "furious": 0.4})},
    "seized": {PAY: (-150, {"released": 0.7, "seized": 0.3})},
    "furious": {APOLOGISE: (-90, {"silent": 0.3, "released": 0.5, "furious": 0.2})},
    "delivered": {},
}

WORDINGS = {
    "held": (
        "The container is held at customs and no reason was given",
        "Border officials have stopped the consignment without saying why",
        "Clearance is on hold, cause unknown",
        "The goods have been stuck in customs for four days",
        "Our import entry has been flagged and is not moving",
    ),
    "silent": (
        "Tracking has shown no update for a week",
        "Nobody knows where the shipment is",
        "The pallets are overdue and the carrier's portal is blank",
        "We have lost sight of the cargo since it left the factory",
        "There has been no scan or position report for days",
    ),
    "papers": (
        "The commercial invoice is missing from the file",
        "It turns out that the certificate of origin was never signed",
        "The packing list does not match the bill of lading",
        "The paperwork has the wrong tariff code on it",
        "One of the export forms was filled in incorrectly",
    ),
    "duty": (
        "The import duty has not been paid",
        "It turns out that VAT is still owed on the goods",
        "The authorities are waiting for the tariff payment",
        "An outstanding tax bill is what blocks the entry",
        "We owe excise on this consignment",
    ),
    "missed": (
        "The box was left on the quay when the ship sailed",
        "It missed its vessel at the port of loading",
        "The line overbooked and rolled our container",
        "The cargo reached the terminal after the ship had gone",
        "It was never loaded on board, and the boat has departed",
    ),
    "strike": (
        "Dock workers are on strike at the destination port",
        "The harbour is shut by a labour dispute",
        "A union walkout has halted all cranes",
        "Stevedores have downed tools until further notice",
        "Industrial action is blocking the terminal",
    ),
    "misrouted": (
        "The pallets were taken to a depot in the wrong city",
        "It turned up in another customer's warehouse",
        "The haulier dropped the load at the wrong address",
        "A sorting mistake sent the crates to a hub up north",
        "We located the freight, misdirected to a different branch",
    ),
    "storage": (
        "The terminal wants its demurrage fees before it lets the box go",
        "Storage charges are piling up at the port",
        "The free days have run out and rent is due on the container",
        "The yard has billed us for keeping the cargo too long",
        "Detention costs are mounting by the day",
    ),
    "released": (
        "The container has been cleared and is ready for pickup",
        "The goods are released and waiting at the gate",
        "All formalities are done, and the cargo can be collected",
        "The port says that we may fetch the box now",
        "The freight is available for collection at the terminal",
    ),
    "breakdown": (
        "The lorry has broken down on the motorway",
        "Our driver is stranded with an engine failure",
        "The delivery vehicle has a burst tyre and cannot go on",
        "The tractor unit's gearbox gave out halfway there",
        "The van with the load is being towed to a garage",
    ),
    "damaged": (
        "Half of the cartons are crushed",
        "The goods are soaked and ruined",
        "The load shifted, and much of it is smashed",
        "The refrigerated cargo has thawed and spoiled",
        "A survey finds heavy damage to the merchandise",
    ),
    "seized": (
        "The authorities have confiscated the goods and demand a penalty",
        "The consignment has been seized pending a fine",
        "Officers have impounded the container",
        "A forfeiture notice has been served on the cargo",
        "The shipment will be auctioned unless we settle the sanction",
    ),
    "furious": (
        "The client is furious and threatens to cancel the contract",
        "An angry buyer has complained to our director",
        "The customer says that we broke our word and wants compensation",
        "The consignee is shouting down the phone about lawyers",
        "Our biggest account has lost patience and is about to leave",
    ),
    "delivered": (
        "The consignee has signed for the goods",
        "Everything was delivered in good order",
        "We have the proof of delivery, and the client is content",
        "The shipment has arrived at the buyer's door",
        "The receiver confirms that the whole order is in",
    ),
}

BOOK = Book(
    (ASK, TRACE, PAPERS, PAY, REBOOK, TRUCK, PROMISE, CLAIM, APOLOGISE, INVOICE),
    EFFECTS,
    WORDINGS,
    costs={"damaged": 120, "seized": 160, "furious": 100},
    done="delivered",
    prize=250,
    fine=100,
    usual_cost=20,
)
