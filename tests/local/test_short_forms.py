"""`evalfw align` on the real flan-t5-base."""

from itertools import product

import evalfw
from tests.helpers import SMALL, dataset, write


def test_a_short_form_that_suits_the_labels_is_chosen():
    write(
        "conf/judge/ours.yaml", "rubric: It is in French.\nsees: [output]\nscale: {min: 0.0, max: 1.0}\nthreshold: 0.5"
    )
    things = ["film", "book", "meal", "hotel", "song", "trip", "phone", "chair", "game", "show"]
    words = {"wonderful": 1, "great": 1, "superb": 1, "lovely": 1, "awful": 0, "terrible": 0, "dreadful": 0, "bad": 0}
    rows = [
        {"input": f"{thing} {number}", "output": f"The {thing} was {word}.", "label": words[word]}
        for number, (thing, word) in enumerate(product(things, words))
    ]
    question = "Review: {output} Is this review positive?"
    result = evalfw.align(dataset(rows), "judge=ours", SMALL, f"align.short_forms=['{question}']")
    found = result.summary["judges"]["ours"]["alignment"]
    assert found["after"]["value"] > 0.9 and found["changes"]["short"]["question"] == question
