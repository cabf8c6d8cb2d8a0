"""One person's work through a queue. A verdict leaves here only once its output has their label."""

import getpass
import time
from collections import defaultdict
from dataclasses import replace
from typing import Any

from evalfw.features.calibration.correction import correct
from evalfw.features.calibration.labels import Opinions
from evalfw.features.labelling.queue import Draw, LabelQueue
from evalfw.results.blocks import Figure
from evalfw.store.labels import TODAYS_READING, GivenLabel, LabelStore, person

_FEWEST_FOR_AGREEMENT = 5
_TITLES = {"output_b": "Output B", "tool_calls": "Tool calls"}


class LabelSession:
    def __init__(self, queue: LabelQueue, label_store: LabelStore, by: str | None, goal: int) -> None:
        """Someone who gives a name gets every output that lacks their own label; anyone else, those with none."""
        self.queue = queue
        self.by = by.strip() if by else getpass.getuser()
        self._named = by or None
        self._label_store = label_store
        self._goal = min(goal, len(queue.keys))
        # Among them are labels from version 0.1.0, which the store has under other keys.
        self._done_at_first = {
            key
            for key, labels in queue.given.items()
            if any(each.reading < TODAYS_READING and (not by or person(each.by) == person(by)) for each in labels)
        }
        self._offered = set(queue.keys)
        self._given_in_tab: defaultdict[str, list[GivenLabel]] = defaultdict(list)

    def waiting(self) -> list[str]:
        """From the store, where another tab or process may have added labels."""
        done = self._label_store.labelled(self.queue.form.judge, self._named) | self._done_at_first
        return [key for key in self.queue.keys if key not in done]

    def as_label(self, key: str, written: str | None, by: str, draw: Draw) -> GivenLabel:
        form, item = self.queue.form, self.queue.item(key)
        row = item.row | {"group": item.case.group or item.case.id}  # The hits of one query are not independent.
        label = GivenLabel(form.judge, key, by, written, form.scale, draw is Draw.RANDOM, time.time(), row)
        return replace(
            label, is_private=self.queue.is_private, reading=TODAYS_READING, is_for_difference=draw is Draw.DIFFERENCE
        )

    def label(self, key: Any, written: Any, tab: str) -> str | None:
        """Gives what the person must be told, if it was not saved."""
        if key not in self._offered or (written is not None and written not in self.queue.form.choices):
            raise ValueError("That is no label for these cases. Reload the page.")
        label = self.as_label(key, written, self.by, self.queue.draw)
        if kept := self._label_store.add_first(label):
            answer = kept.written or "cannot tell"
            return f"Not saved: {kept.by} had labelled that one elsewhere, as {answer}, and that stays."
        self._given_in_tab[tab].append(label)
        return None

    def undo(self, tab: str) -> str | None:
        """Takes back only what was given in this tab."""
        if self._given_in_tab[tab] and not self._label_store.take_back(self._given_in_tab[tab].pop()):
            return "Not undone: that label has been changed elsewhere since."
        return None

    def state(self, tab: str) -> dict[str, Any]:
        queue, form, waiting, history = self.queue, self.queue.form, self.waiting(), self._given_in_tab[tab]
        key, done = waiting[0] if waiting else None, len(queue.keys) - len(waiting)
        titles = _TITLES | ({"output": "Output A"} if form.info.is_pairwise else {})
        fields = queue.item(key).row.items() if key else ()
        return {
            "title": queue.title,
            "judge": form.judge,
            "by": self.by,
            "rubric": form.rubric,
            "meanings": form.meanings,
            "choices": [{"name": name, "key": key} for name, key in form.choices.items()],
            "is_random": queue.draw is Draw.RANDOM,
            "draw": queue.draw,
            "done": done,
            "goal": max(self._goal, done),
            "item": key
            and {"key": key, "fields": {titles.get(name, name.capitalize()): each for name, each in fields}},
            "can_undo": bool(history),
            "last": self._reveal(history[-1]) if history else None,
        }

    def figures(self) -> list[tuple[str, str]]:
        """From everyone's labels."""
        if (scores := self.queue.scores) is None:
            return []
        scores.relabel(self._label_store.by_key(self.queue.form.judge), self.queue.item)
        if sum(entry.opinions is not None for entry in scores.entries) < _FEWEST_FOR_AGREEMENT:
            return []
        from evalfw.features.calibration.columns import AgreementColumns  # It needs SciPy, which is slow to load.

        shown = {}
        if columns := AgreementColumns(scores.info, scores.entries):
            figures = columns.figures(columns.verdicts)
            shown = {"Agreement": Figure(figures.accuracy, ".0%"), "Kappa": Figure(figures.kappa, ".2f")}
        if correction := correct(scores):
            rate = "win_rate" if scores.info.is_pairwise else "pass_rate"
            shown[f"Corrected {rate.replace('_', ' ')}"] = Figure(correction.corrected.get(rate), ".0%")
            shown["Corrected, all hits"] = Figure(correction.corrected.get("hit_pass_rate"), ".0%")
        return [(title, str(figure)) for title, figure in shown.items() if figure.estimate]

    def _reveal(self, given: GivenLabel) -> dict[str, Any]:
        verdict, label = self.queue.item(given.key).judgment, given.scale.read(given.written)
        agrees = None
        if label and verdict.score is not None:
            agrees = Opinions({self.by: label}).agree_with(verdict.score, self.queue.form.info)
        shown = {"score": verdict.score, "grade": verdict.grade, "reasoning": verdict.reasoning, "error": verdict.error}
        return {"label": given.written, "verdict": shown, "agrees": agrees}
