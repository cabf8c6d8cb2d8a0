"""Files are written whole, damaged ones are named, oversized ones are refused, and no text outlives its run."""

import json
import threading
import zipfile
import zlib
from pathlib import Path

import openpyxl
import pytest
from aiohttp import web

import evalfw
from tests.helpers import OPENAI, capped_cli, cli, dataset, files_holding, judge, only, recorded, refusal, write
from tests.servers.loopback import serving
from tests.servers.model import verdict


def test_a_baseline_that_cannot_be_written_leaves_the_old_one_whole():
    recorded([1] * 2000)
    cli("baseline", "latest", "b.json")
    before = Path("b.json").read_bytes()
    done = capped_cli("baseline", "latest", "b.json", file_kb=64)
    assert done.returncode == 2 and "Cannot write b.json" in done.stderr
    assert Path("b.json").read_bytes() == before and not list(Path().glob(".*b.json"))


def test_a_reader_never_finds_half_of_a_file():
    recorded([1], "out=out")
    seen, is_over = set(), threading.Event()

    def watch():
        while not is_over.is_set():
            seen.add(Path("out/.evalfw-files.json").read_bytes()[-1:])

    (watcher := threading.Thread(target=watch)).start()
    for _ in range(5):
        recorded([1], "out=out")
    is_over.set()
    watcher.join()
    assert seen == {b"}"}


@pytest.mark.parametrize("intact_bytes", [0, 100, 16_384, 200_000])
def test_a_damaged_store_gets_a_message(intact_bytes):
    recorded([1] * 2000)
    content = (store := Path(".evalfw/store.sqlite")).read_bytes()
    store.write_bytes(content[:intact_bytes].ljust(len(content), b"\0"))
    for words in (["report", "latest", "out=new"], ["dataset.path=rows.jsonl", "judge=recorded"]):
        done = cli(*words)
        assert done.returncode == 3 and "is damaged" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(("status", "is_compressed"), [(200, False), (500, False), (200, True)])
@pytest.mark.parametrize(
    "words",
    [
        ("judge=relevance", OPENAI, "model.base_url={url}"),
        ("judge=relevance", "model=langchain:openai:gpt-4.1-mini", "model.base_url={url}"),
        ("judge=[]", "target=http", "target.url={url}"),
    ],
)
def test_a_reply_without_end_is_its_cases_error(words, status, is_compressed):
    async def endless(request):
        response = web.StreamResponse(status=status, headers={"Content-Encoding": "deflate"} if is_compressed else {})
        await response.prepare(request)
        packer, chunk = zlib.compressobj(), b" " * 2**20
        while True:
            await response.write(packer.compress(chunk) + packer.flush(zlib.Z_SYNC_FLUSH) if is_compressed else chunk)

    with serving(endless) as url:
        result = evalfw.run(dataset(), *(word.format(url=url) for word in words))
    assert "is larger than" in only(result)["error"]


def anchors(levels, indent):
    lines = ["a0: &a0 [x,x,x,x,x,x,x,x,x,x]"]
    lines += [f"a{n}: &a{n} [{','.join([f'*a{n - 1}'] * 10)}]" for n in range(1, levels + 1)]
    return f"\n{indent}".join(lines)


@pytest.mark.parametrize(("levels", "code"), [(1, 0), (8, 2)])
def test_yaml_aliases_work_until_they_stand_for_too_much(levels, code):
    write("rows.yaml", f"- input: q\n  {anchors(levels, '  ')}\n  output: *a{levels}")
    write("conf/judge/shape.yaml", f"type: json_schema\nschema:\n  {anchors(levels, '  ')}")
    for words in (["dataset.path=rows.yaml", "judge=[]"], [dataset(), "judge=shape"]):
        done = capped_cli(*words, memory_mb=1000)
        assert (done.returncode, "aliases" in done.stderr) == (code, code == 2)


@pytest.mark.parametrize("part", ["xl/worksheets/sheet1.xml", "xl/sharedStrings.xml", "xl/styles.xml"])
def test_a_workbook_with_vast_filler_is_refused_unread(part):
    workbook = openpyxl.Workbook()
    workbook.active.append(["input", "output"])
    workbook.save("small.xlsx")
    with zipfile.ZipFile("small.xlsx") as small, zipfile.ZipFile("vast.xlsx", "w", zipfile.ZIP_DEFLATED) as vast:
        for name in set(small.namelist()) - {part}:
            vast.writestr(name, small.read(name))
        vast.writestr(part, b"x" * 60_000_000)
    assert "unpacks to over 50 MB" in refusal("dataset.path=vast.xlsx", "judge=[]")


def test_no_text_is_left_once_its_runs_and_the_cache_are_deleted(model):
    model.script = lambda asked: verdict(1, asked.prompt)
    judge([{"input": "q", "output": "kept-output"}], "judge.relevance.rubric=kept-rubric", "out=kept")
    gone = judge([{"input": "q", "output": "gone-output"}], "judge.relevance.rubric=gone-rubric")
    second = judge([{"input": "q", "output": "other"}], "judge.relevance.rubric=gone-rubric")
    evalfw.compare(gone.id, second.id)
    assert "Cached verdicts stay" in cli("runs", "delete", gone.id, second.id).stdout
    cli("runs", "clear-cache")
    assert not files_holding("gone-", ".evalfw")
    assert cli("report", "kept").returncode == 0
    assert "kept-rubric" in json.loads(Path("kept/summary.json").read_text())["judges"]["relevance"]["instructions"]


@pytest.mark.parametrize("words", [["estimate"], ["gate.baseline=none.json"]])
def test_no_text_is_left_without_a_run(model, words):
    judge()
    cli(*words, dataset([{"input": "private-input", "output": "a"}]), "judge=relevance", OPENAI)
    assert not files_holding("private-input", ".evalfw")
    assert cli("report", "latest").returncode == 0
