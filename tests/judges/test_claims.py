"""`claims`, `context_recall` and an empty context, on a stand-in for a chat model."""

import json
import random
import re

import pytest

import evalfw
from evalfw.pieces.judges.evidence import Index, cut, missing_specifics, rough_tokens, sentences
from tests.helpers import OPENAI, cli, column, dataset, judge, only, write
from tests.servers.model import verdict

CONTEXT = ["The shop opens at 9.", "Returns are free."]
ROW = {"input": "When?", "context": CONTEXT, "output": "The shop opens at 9. Parking is free."}


def field(asked, name):
    return re.search(rf"<{name}>\n(.*)\n</{name}>", asked.prompt, re.DOTALL)[1]


def by_quotation(asked):
    """Each sentence is a claim, which a passage supports by holding it word for word."""
    passages = re.findall(r"^\[(\d+)\] (.*)", field(asked, "context"), re.MULTILINE)
    said = [each for each in sentences(field(asked, "answer")) if each != "I don't know."]
    cited = {claim: [int(number) for number, text in passages if claim in text] for claim in said}
    if "one stretch" in asked.instructions:
        return json.dumps({"reasoning": "", "passages": [number for each in cited.values() for number in each]})
    claims = [{"claim": c, "reasoning": "Read.", "passages": n, "supported": bool(n)} for c, n in cited.items()]
    return json.dumps({"reasoning": "", "claims": claims})


@pytest.fixture
def reader(model):
    model.script = by_quotation
    return model


def test_a_made_up_sentence_fails_the_case_and_is_named_in_one_call(reader):
    line = only(judge([ROW], "judge=claims"))
    assert (line["score"], line["passed"], len(reader.requests)) == (0.5, False, 1)
    assert line["reasoning"] == "Claims supported: 1 of 2.\nUnsupported: Parking is free."
    assert [(part["part"], part["passed"], part["reasoning"]) for part in line["parts"]] == [
        ("claim 1", True, "The shop opens at 9.\nRead.\nPassage 1: The shop opens at 9."),
        ("claim 2", False, "Parking is free.\nRead."),
    ]
    again = only(judge([ROW], "judge=claims", "judge.claims.threshold=50%"))
    assert again["passed"] and again["cached"] and again["parts"] == line["parts"]


CLAIM = {"claim": "It opens.", "reasoning": "", "passages": [1], "supported": True}


@pytest.mark.parametrize(
    ("claims", "problem"),
    [
        ([CLAIM | {"passages": [3]}], "passage 3, which does not exist"),
        ([CLAIM | {"passages": [0], "supported": False}], "passage 0, which does not exist"),
        ([CLAIM | {"passages": []}], "cites no passage"),
        ([CLAIM | {"passages": [True]}], "not a list of numbers"),
        ([CLAIM | {"supported": "false"}], "should have"),
        ([CLAIM | {"claim": " "}], "is empty"),
        ([CLAIM, "It opens."], "claim 2 of the reply should have"),
        (None, "not a list"),
    ],
)
def test_a_malformed_reply_is_a_judge_error(model, claims, problem):
    model.always(json.dumps({"reasoning": "", "claims": claims}))
    line = only(judge([ROW], "judge=claims", "model.retries=0"))
    assert line["status"] == "judge_error" and problem in line["error"]


def test_an_empty_context_supports_nothing_but_a_refusal_makes_no_claim(reader):
    rows = [ROW | {"context": []}, ROW | {"context": [], "output": "I don't know."}, ROW | {"output": ""}]
    result = judge(rows, "judge=claims")
    assert column(result, "status") == ["scored", "not_applicable", "scored"]
    assert column(result, "score") == [0, None, 0]


def test_all_of_the_apps_turns_make_claims_and_no_others(reader):
    write(
        "app.py",
        """
        def answer(input):
            messages = [
                {"role": "user", "content": input},
                {"role": "assistant", "content": "Parking is free.", "tool_calls": [{"name": "hours", "args": {}}]},
                {"role": "tool", "content": "The shop opens at 9. It is big."},
                {"role": "assistant", "content": "The shop opens at 9."},
            ]
            return {"messages": messages}
        """,
    )
    line = only(judge([{"input": "I am rich."}], "judge=claims", "target=python", "target.app=app:answer"))
    assert line["score"] == 0.5
    assert field(reader.requests[0], "answer") == "Parking is free.\n\nThe shop opens at 9."


def test_only_the_assistant_of_a_recorded_conversation_makes_claims(reader):
    turns = [("user", "I am rich."), ("assistant", "Parking is free."), ("user", "When?"), ("assistant", CONTEXT[0])]
    row = ROW | {"output": [{"role": role, "content": text} for role, text in turns]}
    assert only(judge([row], "judge=claims"))["score"] == 0.5
    assert field(reader.requests[0], "answer") == "Parking is free.\n\nThe shop opens at 9."


def test_a_long_context_is_searched_in_stretches_and_then_checked_once(reader):
    filler = [f"Aisle {number} has nothing of note on any shelf. " * 10 for number in range(20)]
    row = ROW | {"context": [CONTEXT[0], *filler, CONTEXT[1]], "output": " ".join(CONTEXT)}
    result = judge([row], "judge=claims", "judge.claims.context_tokens=600")
    line, (*searches, check) = only(result), reader.requests
    assert line["score"] == 1 and "Passage 22: Returns are free." in line["parts"][1]["reasoning"]
    assert len(searches) > 2 and all(rough_tokens(field(each, "context")) < 650 for each in searches)
    assert field(check, "context") == "[1] The shop opens at 9.\n\n[2] Returns are free."
    assert result.summary["cost_usd"] == pytest.approx(
        len(reader.requests) * judge([ROW], "judge=claims").summary["cost_usd"]
    )


def test_it_works_in_a_panel_a_calibration_an_estimate_and_a_guard(reader):
    rows = [ROW | {"id": "bad", "label": False}, ROW | {"id": "good", "output": CONTEXT[0], "label": True}]
    assert "In all: 2 calls" in cli("estimate", dataset(rows), "judge=claims", OPENAI).stdout
    write("conf/judge/two.yaml", "type: panel\nmembers: {a: {type: claims}, b: {type: claims}}")
    assert column(judge(rows, "judge=two"), "passed") == [False, True]
    summary = evalfw.calibrate(dataset(rows), "judge=claims", OPENAI).summary
    assert summary["judges"]["claims"]["agreement"]["accuracy"]["value"] == 1
    guard = evalfw.guard("judge=claims", OPENAI)
    outputs = [ROW["output"], CONTEXT[0], "I don't know."]
    assert [guard.check(**ROW | {"output": output}).allowed for output in outputs] == [False, True, True]
    guard.close()


def test_context_recall_does_not_depend_on_the_answer(reader):
    row = ROW | {"reference": "Returns are free. Delivery is free."}
    result = judge([row, row | {"output": ""}, row | {"context": []}], "judge=context_recall")
    assert column(result, "score") == [0.5, 0.5, 0]
    assert len(reader.requests) == 2 and not any("Parking" in asked.prompt for asked in reader.requests)


def test_finding_nothing_for_a_question_with_no_answer_is_no_fail(reader):
    rows = [ROW | {"reference": reference, "context": []} for reference in ("I don't know.", "Returns are free.")]
    assert column(judge(rows, "judge=context_recall"), "status") == ["not_applicable", "scored"]


def test_any_one_reference_will_do(reader):
    references = [["It is far.", CONTEXT[1], "Never asked."], ["It is far.", f"{CONTEXT[1]} It is near."]]
    assert column(judge([ROW | {"references": each} for each in references], "judge=context_recall"), "score") == [
        1,
        0.5,
    ]
    assert not any("Never asked" in asked.prompt for asked in reader.requests)


def test_faithfulness_asks_about_an_answer_to_an_empty_context(model):
    model.script = lambda asked: verdict(int("不知道" in asked.prompt))
    rows = [ROW | {"context": [], "output": output} for output in ("我不知道。", "It opens at 9.")]
    assert column(judge(rows, "judge=faithfulness"), "passed") == [True, False]
    assert field(model.requests[0], "context") == "(empty: no passage was found)"


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. J. Smith paid $3.50 in the U.S. on Jan. 5.", "He left."],
        ['"Why?" she asked.', "No.", "It is No. 1 at Acme Inc. today."],
        ["It opens at 9.[1]", "It shuts at 5."],
        ["九点开门。", "五点关门。"],
    ],
)
def test_sentences_end_where_people_end_them(expected):
    assert sentences(" ".join(expected)) == expected
    assert sentences("\n".join(f"{n}. {each}" for n, each in enumerate(expected))) == expected


def test_names_and_numbers_are_matched_whatever_their_form():
    claim = "On day 5, I paid Anna's shop 1,200 euros in Oslo, not 120 [3]."
    assert missing_specifics(claim, "date: 2024-06-05; shop: ANNA; total: 1200") == ["Oslo", "120"]


def test_cutting_loses_nothing_and_the_matching_sentence_is_found_anywhere():
    rng = random.Random(0)
    for _ in range(50):
        words = rng.choices(["shelf", "aisle.", "12345", "{", "羊毛", "\n", "extraordinarily"], k=rng.randrange(900))
        pieces = cut(text := " ".join(words), 70)
        assert "".join("".join(pieces).split()) == "".join(text.split())
        assert max(map(rough_tokens, pieces)) <= 70
        words.insert(rng.randint(0, len(words)), "\nParking costs nothing.\n")
        found = Index(["Other.", " ".join(words)]).best_for("Parking is free.", 100)
        assert (2, "Parking costs nothing.") in found and sum(rough_tokens(each.text) for each in found) <= 100
