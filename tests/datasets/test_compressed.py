import gzip
import json
from compression import zstd
from pathlib import Path

import pytest

import evalfw
from tests.helpers import cli, dataset, only, refusal

ROW = {"id": "007", "input": "café", "output": "羊毛"}
PACKERS = {"gz": gzip.compress, "GZ": gzip.compress, "zst": zstd.compress, "zstd": zstd.compress}


def packed(name, text, encoding="utf-8"):
    Path(name).write_bytes(PACKERS[name.rpartition(".")[2]](text.encode(encoding)))
    return name


@pytest.mark.parametrize("packing", PACKERS)
@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.csv", "Title\r\nid;input;output\r\n007;café;羊毛\r\n", "utf-8-sig"),
        ("a.tsv", "id\tinput\toutput\n007\tcafé\t羊毛\n", "utf-16"),
        ("a.jsonl", json.dumps(ROW), "utf-16"),
        ("a.json", json.dumps([ROW]), "utf-8"),
        ("a.yaml", "- {id: 007, input: café, output: 羊毛}", "utf-8"),
    ],
)
def test_a_compressed_file_reads_like_the_plain_one(name, text, encoding, packing):
    line = only(evalfw.run(f"dataset.path={packed(f'{name}.{packing}', text, encoding)}", "judge=[]"))
    assert {key: line[key] for key in ROW} == ROW


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.zst"])
def test_a_damaged_file_is_refused(name):
    text = "input,output\n" + "".join(f"q{n},a\n" for n in range(5000))
    whole = Path(packed(name, text)).read_bytes()
    for content, message in [
        (whole[:-3], "is cut short"),
        (whole[: len(whole) // 2], "is cut short"),
        (whole[:10] + b"\xff" * 50 + whole[60:], "cannot be unpacked"),
        (text.encode(), "if it is unpacked already"),
    ]:
        Path(name).write_bytes(content)
        assert message in refusal(f"dataset.path={name}", "judge=[]")


def test_the_size_limit_is_on_the_unpacked_text():
    packed("a.yaml.zst", " " * 21_000_000)
    assert "once it is unpacked; the limit for .yaml is 20 MB" in refusal("dataset.path=a.yaml.zst", "judge=[]")


@pytest.mark.parametrize(
    ("name", "qrels"), [("qrels.gz", "1 0 d2 1\n"), ("qrels.tsv.zst", "query-id\tcorpus-id\tscore\n1\td2\t1\n")]
)
def test_qrels_and_runs_may_be_compressed(name, qrels):
    run = packed("run.trec.gz", "1 Q0 d1 1 9 x\n1 Q0 d2 2 8 x\n")
    result = evalfw.run(f"dataset.qrels={packed(name, qrels)}", "target=trec_run", f"target.path={run}", "judge=[]")
    assert result.summary["retrieval"]["mrr"]["value"] == 0.5


def test_labels_may_come_back_compressed():
    evalfw.run(dataset([ROW | {"reference": "x"}]), "judge=exact_match")
    cli("label", "latest", "--sheet", "a.csv")
    filled = Path("a.csv").read_text(encoding="utf-8-sig").rstrip().removesuffix(",,") + ",pass,Ann\n"
    assert "Saved 1 label" in cli("label", "latest", "--import", packed("a.csv.gz", filled)).stdout
    cli("label", "latest", "--export", "a.jsonl")
    exported = packed("a.jsonl.gz", Path("a.jsonl").read_text(encoding="utf-8"))
    assert "by Ann" in cli("label", "latest", "--import", exported).stdout
