"""Model-labelled rows, made from templates."""

import random
from itertools import product

import pytest

from tests.support import ALL_MODELS, ROOT

other_models = pytest.mark.skipif(not ALL_MODELS, reason="downloads large models; set JUDGEVET_TEST_ALL_MODELS=1")
STORED_MODEL = ROOT / "tests" / "fixtures" / "trained-model-v1"

QUESTIONS = {
    "billing": {"type": "noul", "instructions": "Is this about money?"},
    "desk": {"type": "choice", "instructions": "Which desk?", "criteria": {"A": None, "B": None, "C": None}},
    "hurry": {"type": "score", "instructions": "How urgent is it?", "criteria": ["tier one", "tier two", "tier three"]},
}
COMPLAINTS = {
    "A": ["I was charged twice", "my invoice is wrong", "the refund has not arrived", "you took too much money"],
    "B": ["my parcel is lost", "the courier never came", "the box arrived crushed", "the tracking has not moved"],
    "C": ["the app crashes", "I cannot log in", "the export button fails", "the page will not load"],
}
# The levels run against the words, so that only the labels can teach them.
ENDINGS = {0: ["Fix it right now!", "This is an emergency!"], 1: ["Please reply this week."], 2: ["No rush at all."]}
FOREIGN = [
    "Who painted the ceiling of the Sistine Chapel?",
    "A tender, slow film that earns its final scene.",
    "Simmer the lentils with cumin until they soften.",
    "def add(a, b): return a + b",
    "明日の天気は晴れでしょう",
]


def tickets(count=144):
    rows = [
        {"state": f"{opening}{complaint}. {ending}", "expected": {"billing": desk == "A", "desk": desk, "hurry": level}}
        for opening, desk, level in product(["Hello, ", "Support team: ", "Today "], COMPLAINTS, ENDINGS)
        for complaint, ending in product(COMPLAINTS[desk], ENDINGS[level])
    ]
    return random.Random(0).sample(rows, count)


LIKED = {"type": "noul", "instructions": "Is this review positive?"}
PRAISE = "superb charming gripping delightful brilliant lovely moving splendid witty stunning enjoyable excellent"
BLAME = "dreadful tedious clumsy boring awful bland painful lifeless stupid ugly annoying terrible"


def reviews():
    """Each adjective comes plain and negated, which an embedding barely tells apart."""
    return [
        {"state": f"The film was {negation}{word}.", "expected": {"liked": liked, "opposite": not liked}}
        for words, good in ((PRAISE, True), (BLAME, False))
        for word in words.split()
        for negation, liked in (("", good), ("not at all ", not good))
    ]
