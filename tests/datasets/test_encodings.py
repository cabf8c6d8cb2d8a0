"""The encoding of a CSV file is found wherever its few telling characters are, and a mixture is refused."""

import random
from pathlib import Path

import pytest

from evalfw.pieces.formats import read_table
from tests.helpers import refusal

ENGLISH = "fine " * 60


def save(*parts):
    """Each part is an encoding and the answers that are saved in it."""
    rows = (f"q,{answer}\n".encode(encoding) for encoding, answers in parts for answer in answers)
    Path("a.csv").write_bytes(b"question,answer\n" + b"".join(rows))


def answers_read():
    return [row.values["answer"] for row in read_table("a.csv", "dataset").rows]


@pytest.mark.parametrize("position", [0, 100, 200])
@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "抱歉我不知道"),
        ("gbk", f"{ENGLISH}你好世界"),
        ("cp1252", "café"),
        ("cp1252", "5 €"),
        ("utf-8", "Désolé"),
    ],
)
def test_one_row_tells_the_encoding_wherever_it_is(encoding, text, position):
    answers = [ENGLISH] * 200
    answers.insert(position, text)
    save((encoding, answers))
    assert answers_read() == answers


@pytest.mark.parametrize(
    ("parts", "line", "utf_8_line"),
    [
        ([("utf-8", ["Désolé"] * 50), ("cp1252", ["café"])], 52, 2),
        ([("cp1252", ["Désolé"] * 50), ("utf-8", ["café"])], 2, 52),
        ([("utf-8", ["你好"] * 50), ("cp1252", ["café"])], 52, 2),
        ([("gbk", ["你好世界"] * 50), ("utf-8", ["抱歉我不知道"])], 2, 52),
        ([("utf-8", ["Désolé"] * 50), ("gbk", ["你好世界"])], 52, 2),
    ],
)
def test_a_mixture_of_encodings_is_refused(parts, line, utf_8_line):
    save(*parts)
    message = refusal("dataset.path=a.csv", "judge=[]")
    assert f"line {line}: this has bytes that are not UTF-8, but line {utf_8_line} has text in UTF-8" in message


def test_gbk_that_is_utf_8_by_chance_is_no_mixture():
    common = [bytes([lead, trail]).decode("gbk") for lead in range(0xB0, 0xD7) for trail in range(0xA1, 0xFF)]
    chance = random.Random(0)
    answers = ["谢谢", "女", *("".join(chance.choices(common, k=chance.randint(1, 12))) for _ in range(5000))]
    save(("gbk", answers))
    assert answers_read() == answers
