import csv
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from evalfw.results.blocks import printable
from evalfw.results.render.markdown import to_markdown
from evalfw.results.summary import RunSummary
from evalfw.store import Run, StoredDataset
from tests.helpers import HOSTILE, OPENAI, cli, dataset
from tests.servers.model import verdict

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture
def terminal(model):
    model.always(verdict(0, HOSTILE))
    rows = [{"id": "007", "input": HOSTILE, "output": "-2+3", "kind": HOSTILE[:30]}]
    return cli(dataset(rows), "judge=relevance", OPENAI, "gate.pass_rate=1", "dataset.slices=kind", "out=out").stdout


def texts(markdown):
    inline = [token.children for token in MARKDOWN.parse(markdown) if token.type == "inline"]
    assert {part.type for parts in inline for part in parts} <= {"text"}
    return ["".join(part.content for part in parts).replace("\u2060", "") for parts in inline]


def test_in_the_terminal_markdown_and_junit(terminal):
    shown = f"007 scored 0: {printable(HOSTILE)}"
    assert shown in terminal
    assert "\x1b" not in terminal
    assert shown in texts(markdown := Path("out/summary.md").read_text())
    assert "@you" not in markdown
    assert shown in ElementTree.parse("out/junit.xml").find(".//failure").text


@given(st.text("\\`*_[]()<>|~#$&!-+=.:/1 a\n", min_size=1).filter(str.strip))
def test_any_note_stays_text_in_markdown(note):
    run = Run("r", {}, StoredDataset(0, "", 0), "", {}, 0, "", {}, status="finished", notes=[note])
    assert note.strip().replace("\n", " ") in texts(to_markdown(RunSummary(run, Path(), "run", ())))


def test_in_a_csv_for_excel(terminal):
    assert cli("report", "out", "--csv", "results.csv").returncode == 0
    assert Path("results.csv").read_bytes().startswith(b"\xef\xbb\xbfid,")
    [row] = csv.DictReader(Path("results.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [row[key] for key in ("id", "input", "output", "score")] == [
        "'007",
        f"'{printable(HOSTILE)}",
        "'-2+3",
        "0.0",
    ]
    assert "left alone" in cli("report", "out", "--csv", "results.csv").stderr


def test_in_a_workbook(terminal):
    assert cli("report", "out", "--export", "results.xlsx").returncode == 0
    header, row = openpyxl.load_workbook("results.xlsx").active.rows
    cells = {title.value: (cell.value, cell.data_type) for title, cell in zip(header, row, strict=True)}
    assert (cells["id"], cells["input"]) == (("007", "s"), (printable(HOSTILE), "s"))
