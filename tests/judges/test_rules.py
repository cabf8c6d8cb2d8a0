import pytest

import evalfw
from tests.helpers import column, dataset, only, refusal, write


def passes(outputs, *words, **fields):
    rows = [{"input": "q", "output": output, **fields} for output in outputs]
    return column(evalfw.run(dataset(rows), *words), "passed")


def test_exact_match_ignores_only_surrounding_space():
    assert passes(["Paris", " Paris\n", "paris", "Paris!"], "judge=exact_match", reference="Paris") == [1, 1, 0, 0]
    assert passes(["paris"], "judge=exact_match", "judge.exact_match.ignore_case=true", reference="Paris") == [1]


def test_exact_match_takes_alternatives_numbers_and_structures():
    assert passes(["NYC", "LA"], "judge=exact_match", references=["New York", "NYC"]) == [1, 0]
    assert passes(["42", 42, 0], "judge=exact_match", reference=42) == [1, 1, 0]
    assert passes([{"b": 2, "a": 1}, {"a": 1}], "judge=exact_match", reference={"a": 1, "b": 2}) == [1, 0]


def test_contains_uses_the_reference_or_a_given_text():
    assert passes(["It is PARIS.", "Rome"], "judge=contains", references=["", "Paris"]) == [1, 0]
    words = ["judge=contains", "judge.contains.text=men's boots", "judge.contains.negate=true"]
    assert passes(["Men's boots", "hats", ""], *words) == [0, 1, 0]


def test_regex_takes_its_pattern_as_typed():
    assert passes(["AB-12", "AB-1", "xAB-12"], "judge=regex", r"judge.regex.pattern=^[A-Z]+-\d{2,3}$") == [1, 0, 0]
    assert "not a regular expression" in refusal(dataset(), "judge=regex", "judge.regex.pattern=(")


def test_json_schema_checks_text_and_structures():
    write("order.json", '{"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}')
    words = ["judge=json_schema", "judge.json_schema.schema=order.json"]
    assert passes(['{"n": 1}', {"n": 1}, '{"n": "1"}', "{n: 1}", '{"n": NaN}'], *words) == [1, 1, 0, 0, 0]
    assert "not a JSON schema" in refusal(dataset(), "judge=json_schema", "judge.json_schema.schema.type=thing")


def test_json_schema_fetches_no_remote_reference(model):
    write("remote.json", f'{{"$ref": "{model.url}/schema"}}')
    result = evalfw.run(
        dataset([{"input": "q", "output": "1"}]), "judge=json_schema", "judge.json_schema.schema=remote.json"
    )
    assert "Unresolvable" in only(result)["error"] and not model.paths


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("def check(output): return True", ("scored", 1, "")),
        ("async def check(input, row): return 0.25, input + row['shop']", ("scored", 0.25, "qde")),
        ("def check(output): return {'score': 0, 'reasoning': output}", ("scored", 0, "a")),
        ("import numpy\ndef check(output): return numpy.False_", ("scored", 0, "")),
        ("def check(output): return 7", ("judge_error", None, None)),
        ("def check(output): return float('nan')", ("judge_error", None, None)),
        ("def check(output): pass", ("judge_error", None, None)),
        ("def check(output): raise KeyError('x')", ("judge_error", None, None)),
        ("def check(output): raise SystemExit", ("judge_error", None, None)),
    ],
)
def test_a_users_function_is_a_judge(code, expected):
    write("checks.py", code)
    rows = dataset([{"input": "q", "output": "a", "shop": "de"}])
    line = only(evalfw.run(rows, "judge=function", "judge.function.function=checks:check"))
    assert (line["status"], line["score"], line["reasoning"]) == expected


def test_a_functions_arguments_are_checked_before_the_run():
    write("checks.py", "def typo(ouput): ...\ndef needy(reference): ...")
    words = [dataset(), "judge=function"]
    assert "Did you mean 'output'?" in refusal(*words, "judge.function.function=checks:typo")
    assert "no reference column" in refusal(*words, "judge.function.function=checks:needy")
    assert "Did you mean 'needy'?" in refusal(*words, "judge.function.function=checks:neady")
