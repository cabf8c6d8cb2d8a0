"""A search whose hits each test chooses."""

import csv
from pathlib import Path

import evalfw
from tests.helpers import OPENAI

JUDGE = "relevance_0to3"
FILL = f"retrieval.fill={JUDGE}"


def hits(**scores):
    """With the score that the stand-in model is to give each document."""
    return [{"id": name, "text": f"{name} score={score} ."} for name, score in scores.items()]


def search(found, *words, queries=("boots",), call=evalfw.run):
    """`found` is what the app returns, or a function of the query that gives it."""
    target = found if callable(found) else lambda query: found
    judged = [] if any(word.startswith("judge=") for word in words) else ["judge=[]"]
    return call(*judged, OPENAI, "model.retries=0", *words, dataset=list(queries), target=target)


def figure(result, name):
    return result.summary["retrieval"][name]["value"]


def rows_in(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(path, rows, **form):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list({name: None for row in rows for name in row}), **form)
        writer.writeheader()
        writer.writerows(rows)
