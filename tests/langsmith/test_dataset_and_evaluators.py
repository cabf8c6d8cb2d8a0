import asyncio
import uuid

import pytest
from langsmith import Client, aevaluate, evaluate
from langsmith.schemas import Example

import evalfw
import evalfw_langsmith
from tests.helpers import OPENAI, column, dataset, only, refusal, write
from tests.servers.model import verdict


def add(count, split="test", name="qa"):
    client = Client()
    stored = (
        client.read_dataset(dataset_name=name) if client.has_dataset(dataset_name=name) else client.create_dataset(name)
    )
    examples = [
        {
            "inputs": {"question": f"q{n}", "answer": f"to judge {n}"},
            "reference_outputs": {"answer": f"right {n}"} | ({"human_score": 1} if n else {}),
            "metadata": {} if n else {"human_score": 0},
            "split": split,
        }
        for n in range(count)
    ]
    return client.create_examples(dataset_id=stored.id, examples=examples)["as_of"]


def load(*words):
    return evalfw.run("dataset=langsmith", "dataset.name=qa", "judge=[]", *words)


def test_a_dataset_is_read_in_pages_at_a_fixed_version(langsmith):
    langsmith.tags["v1"] = first = str(add(230))
    add(5, split="train")
    result = load("dataset.version=v1")
    assert (result.summary["cases"], result.summary["dataset"]["details"]["version"]) == (230, first)
    assert [[line[key] for key in ("input", "output", "reference", "label")] for line in result.results()][:2] == [
        ["q0", "to judge 0", "right 0", 0],
        ["q1", "to judge 1", "right 1", 1],
    ]
    assert [
        load(*words).summary["cases"] for words in ([], ["dataset.splits=train"], [f"dataset.version={first}"])
    ] == [235, 5, 230]
    assert "no dataset 'qa' at version v2" in refusal(
        "dataset=langsmith", "dataset.name=qa", "judge=[]", "dataset.version=v2"
    )


def test_an_experiment_on_a_langsmith_dataset_points_at_its_examples(langsmith):
    add(3)
    result = load("tracker=langsmith", "judge=exact_match")
    assert len(langsmith.datasets) == 1
    assert [run["reference_example_id"] for run in langsmith.runs if not run["parent_run_id"]] == column(result, "id")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (
            "def check(run, example):\n same = run.outputs['output'] == example.outputs['answer']\n"
            " return {'key': 'same', 'score': same, 'comment': example.inputs['question']}",
            ("scored", 1, "q"),
        ),
        ("async def check(outputs, reference_outputs): return outputs == reference_outputs", ("scored", 1, "")),
        ("def check(run, example): return {'key': 'k', 'score': 3}", ("judge_error", None, None)),
        ("def check(run, example): return {'key': 'k', 'value': 'fine'}", ("judge_error", None, None)),
        (
            "def check(outputs): return [{'key': 'a', 'score': 1}, {'key': 'b', 'score': 0}]",
            ("judge_error", None, None),
        ),
    ],
)
def test_an_evaluator_is_a_judge(code, expected):
    write("checks.py", code)
    rows = dataset([{"input": "q", "output": "a", "reference": "a"}])
    line = only(evalfw.run(rows, "judge=langsmith", "judge.langsmith.function=checks:check"))
    assert (line["status"], line["score"], line["reasoning"]) == expected


@pytest.mark.parametrize("is_async", [False, True])
def test_a_judge_is_an_evaluator(langsmith, model, is_async):
    model.script = lambda asked: verdict(0.75, "Close.") if "<reference>\nParis" in asked.prompt else "?"
    data = [
        Example(id=uuid.uuid4(), dataset_id=uuid.uuid4(), inputs={"question": "q"}, outputs={"answer": city})
        for city in ("Paris", "Rome")
    ]
    options = {
        "data": data,
        "evaluators": [evalfw_langsmith.evaluator("judge=correctness", OPENAI)],
        "upload_results": False,
        "client": Client(auto_batch_tracing=False),
    }

    async def answer(inputs):
        return {"answer": "Paris."}

    async def gather():
        return [row async for row in await aevaluate(answer, **options)]

    rows = asyncio.run(gather()) if is_async else evaluate(lambda inputs: {"answer": "Paris."}, **options)
    results = {row["example"].outputs["answer"]: row["evaluation_results"]["results"][0] for row in rows}
    assert (results["Paris"].key, results["Paris"].score, results["Paris"].comment) == ("correctness", 0.75, "Close.")
    assert (results["Rome"].score, results["Rome"].comment) == (None, "the reply is not a JSON object")
