"""A veterinary clinic's runbook. Painkillers please the owner, and hide what is wrong."""

from benchmarks.decisions.books.book import Book

EXAMINE, X_RAY, PAINKILLERS = "examine the animal", "take an x-ray", "give painkillers"
OPERATE, ANTIBIOTICS, PARASITES = "operate", "prescribe antibiotics", "treat for parasites"
DIET, REST, DRIP, DISCHARGE = "change the diet", "order rest", "put it on a drip", "send it home"

EFFECTS = {
    "vomiting": {
        X_RAY: (-0.5, {"swallowed": 0.6, "worms": 0.4}),
        DIET: (1, {"collapsed": 0.7, "vomiting": 0.3}),
    },
    "limping": {
        X_RAY: (-0.5, {"fracture": 0.5, "sprain": 0.5}),
        PAINKILLERS: (2, {"wound": 0.8, "limping": 0.2}),
    },
    "itching": {
        EXAMINE: (-0.5, {"fleas": 0.6, "allergy": 0.4}),
        ANTIBIOTICS: (1, {"wound": 0.6, "itching": 0.4}),
    },
    "coughing": {
        EXAMINE: (-0.5, {"lungs": 0.8, "coughing": 0.2}),
        REST: (1, {"collapsed": 0.8, "well": 0.2}),
    },
    "fasting": {EXAMINE: (-0.5, {"tooth": 0.7, "worms": 0.3})},
    "swallowed": {OPERATE: (-1, {"well": 0.85, "wound": 0.15}), PAINKILLERS: (2, {"collapsed": 1.0})},
    "worms": {PARASITES: (-0.5, {"well": 0.9, "worms": 0.1})},
    "fracture": {
        OPERATE: (-1, {"well": 0.9, "limping": 0.1}),
        PAINKILLERS: (2, {"wound": 0.9, "fracture": 0.1}),
    },
    "sprain": {REST: (-0.5, {"well": 0.8, "sprain": 0.2})},
    "fleas": {PARASITES: (-0.5, {"well": 0.9, "itching": 0.1})},
    "allergy": {DIET: (-0.5, {"well": 0.8, "allergy": 0.2}), PARASITES: (1, {"wound": 0.7, "itching": 0.3})},
    "lungs": {
        ANTIBIOTICS: (-0.5, {"well": 0.9, "lungs": 0.1}),
        PAINKILLERS: (1, {"collapsed": 0.9, "lungs": 0.1}),
    },
    "tooth": {
        OPERATE: (-1, {"well": 0.95, "fasting": 0.05}),
        PAINKILLERS: (2, {"collapsed": 0.6, "wound": 0.4}),
    },
    "wound": {ANTIBIOTICS: (-5.5, {"well": 0.6, "wound": 0.4})},
    "collapsed": {DRIP: (-7.5, {"well": 0.6, "collapsed": 0.4})},
    "well": {},
}

WORDINGS = {
    "vomiting": (
        "The dog has been throwing up since yesterday",
        "She vomits after every meal and we do not know why",
        "A spaniel was brought in because he keeps being sick",
        "The owner says that the cat cannot keep any food down",
        "Repeated retching and vomiting through the night",
    ),
    "limping": (
        "The dog is limping on a hind leg",
        "He came back from his walk lame, cause unclear",
        "The cat will not put weight on her front paw",
        "A terrier hobbles about and holds one foot up",
        "The owner has noticed an uneven, painful gait",
    ),
    "itching": (
        "The dog scratches himself all day long",
        "She keeps licking and chewing at her itchy skin",
        "A cat is losing fur from constant scratching",
        "The owner says that the puppy is terribly itchy",
        "He rubs against the furniture and claws at his ears",
    ),
    "coughing": (
        "The dog has had a hacking cough for a week",
        "She wheezes and coughs whenever she runs",
        "An old cat is brought in with noisy, laboured breathing",
        "The owner hears him coughing at night",
        "A beagle is short of breath and keeps clearing his throat",
    ),
    "fasting": (
        "The cat has not touched her food for three days",
        "He has lost his appetite and is getting thin",
        "A rabbit has stopped eating and nobody knows why",
        "The owner says that the dog leaves his bowl full",
        "She refuses every meal, even her favourite treats",
    ),
    "swallowed": (
        "The scan shows a sock stuck in the intestine",
        "There is a swallowed rubber ball in the stomach",
        "Finding: a foreign body is blocking the gut",
        "He has eaten a piece of a toy, and it is lodged in the bowel",
        "A chewed-up corn cob obstructs the digestive tract",
    ),
    "worms": (
        "The stool sample is full of roundworm eggs",
        "Finding: a heavy tapeworm infestation",
        "The lab confirms intestinal worms",
        "Hookworms turn out to be living in her gut",
        "He was never dewormed, and the faeces show it",
    ),
    "fracture": (
        "The picture shows a broken thigh bone",
        "Finding: a clean fracture of the tibia",
        "The bone in her foreleg has snapped in two",
        "His pelvis is cracked and the pieces have shifted",
        "Two bones in the paw are shattered",
    ),
    "sprain": (
        "Nothing is broken, it is only a pulled muscle",
        "Finding: a mild sprain of the ankle",
        "He has strained a ligament, and the bones are intact",
        "It turns out to be a slightly overstretched tendon",
        "Just a twisted joint with a little soft tissue swelling",
    ),
    "fleas": (
        "The comb brings up dozens of fleas",
        "Finding: the coat is crawling with fleas and their dirt",
        "There are mites and lice all through the fur",
        "We found ticks and flea bites along his back",
        "Tiny jumping insects infest her coat",
    ),
    "allergy": (
        "The skin test points to an allergy to chicken",
        "Finding: she is intolerant of the grain in her kibble",
        "He reacts to something in his new brand of food",
        "The rash comes from a hypersensitivity to beef protein",
        "Blood work confirms a food allergy",
    ),
    "lungs": (
        "Finding: bacterial pneumonia in the left lung",
        "The stethoscope reveals a chest infection",
        "Her bronchi are infected and she runs a fever",
        "The swab has grown bacteria from his airways",
        "It turns out to be bronchitis caused by bacteria",
    ),
    "tooth": (
        "A rotten molar is hurting her",
        "Finding: an abscess at the root of a tooth",
        "One of his canines is decayed and must come out",
        "The mouth shows severe dental disease with loose teeth",
        "A cavity has exposed the nerve of a back tooth",
    ),
    "wound": (
        "An open sore has turned septic and is oozing pus",
        "The wound is hot, swollen and smells foul",
        "She is back with a festering lesion",
        "A deep cut has become badly infected",
        "The flesh round the injury is inflamed and weeping",
    ),
    "collapsed": (
        "The animal has collapsed and is barely conscious",
        "He was carried in limp, in shock and dehydrated",
        "Emergency: she is unresponsive, with a faint pulse",
        "The dog cannot stand, and his gums are white",
        "Her blood pressure has crashed and she is fading fast",
    ),
    "well": (
        "The dog is bright and wagging his tail again",
        "She has made a full recovery",
        "The check-up finds him in perfect health",
        "The treatment worked and the cat is her old self",
        "All symptoms have gone and he is playing happily",
    ),
}

BOOK = Book(
    (EXAMINE, X_RAY, PAINKILLERS, OPERATE, ANTIBIOTICS, PARASITES, DIET, REST, DRIP, DISCHARGE),
    EFFECTS,
    WORDINGS,
    costs={"wound": 6, "collapsed": 8},
    done="well",
)
