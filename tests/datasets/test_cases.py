import evalfw
from tests.helpers import column, dataset, only, refusal, write


def run(rows, *words):
    return evalfw.run(dataset(rows), "judge=[]", *words)


def test_answer_is_the_output_when_recorded_and_otherwise_the_reference():
    assert only(run([{"query": "q", "answer": "a"}]))["output"] == "a"
    assert only(run([{"query": "q", "answer": "a", "output": "o"}]))["reference"] == "a"
    write("docs.csv", "text\nq\n")
    searched = run([{"query": "q", "answer": "a"}], "target=search", "target.documents=docs.csv", "target.alpha=0")
    assert searched.summary["dataset"]["columns"] == {"input": "query", "reference": "answer"}


def test_columns_can_be_named():
    rows = [{"问题": "q", "Reply": "a", "input": "not this"}]
    line = only(run(rows, "dataset.columns.input=问题", "dataset.columns.output=reply"))
    assert (line["input"], line["output"]) == ("q", "a")
    assert "Did you mean 'Reply'?" in refusal(dataset(rows), "judge=[]", "dataset.columns.output=replies")


def test_a_missing_id_follows_the_input_and_is_numbered_where_inputs_repeat():
    a, b = {"input": "a", "output": "x"}, {"input": "b", "output": "x"}
    first_a, only_b, second_a = column(run([a, b, a]), "id")
    assert second_a == f"{first_a}-2"
    assert column(run([b, a | {"output": "changed"}]), "id") == [only_b, first_a]


def test_lists_saved_into_cells_are_lists():
    write("a.csv", """input,output,context\n"[{""role"": ""user"", ""content"": ""hi""}]",[1],"['a', ""it's""]"\n""")
    line = only(evalfw.run("dataset.path=a.csv", "judge=[]"))
    assert (line["input"], line["output"], line["context"]) == (
        [{"role": "user", "content": "hi"}],
        "[1]",
        ["a", "it's"],
    )


def test_a_gap_that_pandas_wrote_is_empty():
    assert "the reference is empty" in refusal(
        dataset([{"input": "q", "output": "a", "reference": float("nan")}]), "judge=exact_match"
    )


def test_limit_is_a_seeded_sample_in_dataset_order():
    ids = column(run(200, "run.limit=20"), "id")
    numbers = [int(case_id[4:]) for case_id in ids]
    assert len(ids) == 20 and numbers == sorted(numbers) and numbers[-1] > 100
    assert column(run(200, "run.limit=20"), "id") == ids != column(run(200, "run.limit=20", "run.seed=1"), "id")


def test_a_labels_number_may_be_spelt_in_any_usual_way():
    rows = [{"input": "q", "output": "a", "label": label} for label in ("4.5", "4,5", "4.5E+00", "４．５", "good")]
    assert column(run(rows), "label") == [4.5, 4.5, 4.5, 4.5, "good"]
