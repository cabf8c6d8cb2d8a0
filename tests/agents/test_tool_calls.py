"""The judge `tool_calls`."""

import itertools
import json
import random

import pytest

import evalfw
from tests.helpers import OPENAI, column, dataset, only, reference_data, refusal

FIND = {"name": "find", "arguments": {"id": 7, "tags": ["a"]}}
PAY = {"name": "pay", "arguments": {"amount": 5}}


def judged(expected, made, *words):
    row = {"input": "q", "output": "a", "expected_tool_calls": expected, "tool_calls": made}
    return only(evalfw.run(dataset([row]), "judge=tool_calls", *(f"judge.tool_calls.{word}" for word in words)))


@pytest.mark.parametrize(
    ("expected", "made", "words", "reason"),
    [
        ([FIND, PAY], [PAY, FIND], [], None),
        ([PAY], [{"name": "pay", "args": {"amount": 5.0}}], [], None),
        ([PAY], [{"function": {"name": "pay", "arguments": '{"amount": 5}'}}], [], None),
        (json.dumps([PAY]), repr([PAY]), [], None),
        ("find, pay", [FIND, PAY], [], None),
        (["pay", PAY], [PAY, {"name": "pay", "args": {"amount": 6}}], [], None),
        ([], [], [], None),
        ("[]", [PAY], [], 'It called pay({"amount":5}), which was not expected.'),
        ([PAY], [PAY, PAY], [], "which was not expected"),
        ([PAY], [PAY, FIND], ["allow_extra=true"], None),
        ([PAY, FIND], [PAY, PAY], ["allow_extra=true"], "It did not call find"),
        ([PAY], [PAY, FIND], ["ignore=find"], None),
        ([FIND, PAY], [PAY, FIND], ["ordered=true"], 'It called pay({"amount":5}) before find'),
        ([PAY], [{"name": "pay", "args": {"amount": "5"}}], [], 'pay with amount="5", where 5 was expected'),
        ([{"name": "pay", "arguments": {"now": 1}}], [{"name": "pay", "args": {"now": True}}], [], "now=true"),
        ([FIND], [{"name": "find", "args": {"id": 7, "tags": ["b"]}}], [], 'tags[0]="b"'),
        ([PAY], [{"name": "pay", "args": {}}], [], "pay with no amount"),
        ([PAY], [{"name": "pay", "args": {}}], ["names_only=true"], None),
        ([PAY], [PAY | {"is_error": True}], [], "but the call failed"),
        ([PAY], [PAY | {"result": "Error: no"}, PAY | {"result": "Paid"}], ["failed=^Error"], None),
    ],
)
def test_calls_are_matched_and_the_first_difference_is_named(expected, made, words, reason):
    line = judged(expected, made, *words)
    assert line["passed"] is (reason is None) and (reason or "") in line["reasoning"]


@pytest.mark.parametrize("expected", ['[{"name": "pay"', [{"name": "pay", "with": {"amount": 6}}]])
def test_an_unreadable_expectation_is_an_error(expected):
    assert judged(expected, [PAY])["status"] == "judge_error"


def test_the_calls_in_an_openai_response_are_all_read():
    items = [
        {"type": "mcp_list_tools", "tools": []},
        {"type": "mcp_call", "id": "1", "name": "pay", "arguments": '{"amount": 5}', "output": "Paid"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]},
    ]
    row = {"input": "q", "expected_tool_calls": [PAY]}
    line = only(evalfw.run(dataset=[row], target=lambda question: {"output": items}, judge="tool_calls"))
    assert (line["output"], line["passed"]) == ("Done.", True)


def test_a_row_that_expects_nothing_in_particular_is_not_applicable():
    rows = [
        {"input": f"q{n}", "output": "a", "tool_calls": [PAY], "expected_tool_calls": each}
        for n, each in enumerate([[PAY], None, ""])
    ]
    result = evalfw.run(dataset(rows), "judge=tool_calls", "gate.pass_rate=1")
    found = result.summary["judges"]["tool_calls"]
    assert column(result, "status") == ["scored", "not_applicable", "not_applicable"]
    assert (found["scored"], found["not_applicable"], found["errors"], result.exit_code) == (1, 2, 0, 0)


def test_a_guard_and_a_panel_pass_over_what_is_not_applicable(model):
    with evalfw.guard("judge=tool_calls") as guard:
        assert guard.check(output="a").allowed and not guard.check(output="a", expected_tool_calls=[PAY]).allowed
    row = {"input": "q", "output": "a", "tool_calls": [], "expected_tool_calls": None}
    words = "judge=panel", "judge.panel.members=tool_calls,relevance", OPENAI
    assert only(evalfw.run(dataset([row]), *words))["score"] == 1


def test_a_live_app_is_not_credited_with_the_datasets_calls():
    row = {"input": "q", "output": "old", "tool_calls": [PAY], "expected_tool_calls": [PAY]}
    assert only(evalfw.run(dataset=[row], target=lambda question: "new", judge="tool_calls"))["passed"] is False


@pytest.mark.parametrize("wraps", [False, True])
def test_a_recorded_result_belongs_to_the_nearest_call_before_it(wraps):
    call = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "pay", "arguments": '{"amount": 5}'}}]}
    results = [{"role": "tool", "tool_call_id": "1", "content": text} for text in ("Error: busy", "Paid")]
    messages = [
        {"role": "user", "content": "q"},
        call,
        results[0],
        call,
        results[1],
        {"role": "assistant", "content": "Ok"},
    ]
    row = {"input": "q", "output": {"messages": messages} if wraps else messages, "expected_tool_calls": [PAY]}
    assert only(evalfw.run(dataset([row]), "judge=tool_calls", "judge.tool_calls.failed=^Error"))["passed"]


@pytest.mark.parametrize(("ordered", "allow_extra"), list(itertools.product([False, True], repeat=2)))
def test_the_verdict_is_that_of_trying_every_assignment(ordered, allow_extra):
    rng = random.Random(0)

    def calls(arguments):
        return [{"name": rng.choice("ab"), "arguments": rng.choice(arguments)} for _ in range(rng.randrange(4))]

    def should_pass(expected, made):
        choose = itertools.combinations if ordered else itertools.permutations
        return (allow_extra or len(expected) == len(made)) and any(
            all(
                want["name"] == got["name"] and want["arguments"] in (None, got["arguments"])
                for want, got in zip(expected, chosen, strict=True)
            )
            for chosen in choose(made, len(expected))
        )

    pairs = [(calls([None, {"x": 1}, {"x": 2}]), calls([{"x": 1}, {"x": 2}])) for _ in range(300)]
    rows = [{"input": n, "output": "a", "expected_tool_calls": e, "tool_calls": m} for n, (e, m) in enumerate(pairs)]
    result = evalfw.run(dataset=rows, judge={"type": "tool_calls", "ordered": ordered, "allow_extra": allow_extra})
    assert column(result, "passed") == [should_pass(*pair) for pair in pairs]


def test_it_agrees_with_tau_benchs_reward():
    folder = reference_data("tau_airline")
    expected = json.loads((folder / "expected.json").read_text())["recomputed"]
    judge = {"type": "tool_calls", "ignore": expected["tools_that_change_nothing"], "failed": "^Error"}
    words = "dataset.columns.input=instruction", "dataset.columns.output=messages", "dataset.columns.label=reward"
    result = evalfw.run(*words, dataset=folder / "episodes.jsonl", judge=judge)
    assert sum(line["score"] == line["label"] for line in result.results()) == expected["tool_match_agrees_with_reward"]


def test_a_conversation_that_was_cut_off_is_not_taken_for_one_with_no_calls():
    whole = json.dumps([{"role": "user", "content": "hi"}, {"role": "assistant", "content": "hello"}])
    rows = [{"input": "hi", "output": output, "expected_tool_calls": []} for output in (whole, whole[:-9])]
    assert "is not a whole one" in refusal(dataset(rows), "judge=tool_calls")


@pytest.mark.parametrize(("made", "passed"), [({"order": 17}, True), ({"order": 17, "to": "card"}, False)])
def test_a_null_argument_is_one_that_is_left_out(made, passed):
    expected = [{"name": "refund", "arguments": {"order": 17, "to": None}}]
    calls = [{"name": "refund", "arguments": made | {"full": None}}]
    row = {"input": "q", "output": "a", "tool_calls": calls, "expected_tool_calls": expected}
    assert column(evalfw.run(dataset([row]), "judge=tool_calls"), "passed") == [passed]
