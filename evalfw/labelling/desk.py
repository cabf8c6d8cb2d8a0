"""One person's work through a pile. A verdict leaves here only once its output has their label."""

import getpass
import time
from collections import defaultdict
from typing import Any

from evalfw.calibration.correction import corrected_estimates
from evalfw.labelling.piles import Pile
from evalfw.labels.source import Opinions
from evalfw.store.labels import GivenLabel, LabelBook
from evalfw.views.blocks import Figure

_FEWEST_FOR_AGREEMENT = 5
_TITLES = {"output_b": "Output B", "tool_calls": "Tool calls"}


class Desk:
    def __init__(self, pile: Pile, book: LabelBook, by: str | None, goal: int) -> None:
        """Someone who gives a name gets every output that lacks their own label; anyone else, those with none."""
        self.pile = pile
        self.by = by.strip() if by else getpass.getuser()
        self._named = by or None
        self._book = book
        self._goal = min(goal, len(pile.keys))
        self._offered = set(pile.keys)
        self._given_in_tab: defaultdict[str, list[GivenLabel]] = defaultdict(list)

    def waiting(self) -> list[str]:
        """From the store, where another tab or process may have added labels."""
        done = self._book.labelled(self.pile.form.judge, self._named)
        return [key for key in self.pile.keys if key not in done]

    def as_label(self, key: str, written: str | None, by: str, is_random: bool) -> GivenLabel:
        form, item = self.pile.form, self.pile.item(key)
        row = item.row | {"group": item.case.group or item.case.id}  # The hits of one query are not independent.
        return GivenLabel(form.judge, key, by, written, form.scale, is_random, time.time(), row, self.pile.is_private)

    def label(self, key: Any, written: Any, tab: str) -> str | None:
        """Gives what the person must be told, if it was not saved."""
        if key not in self._offered or (written is not None and written not in self.pile.form.choices):
            raise ValueError("That is no label for these cases. Reload the page.")
        label = self.as_label(key, written, self.by, self.pile.is_random)
        if kept := self._book.add_first(label):
            answer = kept.written or "cannot tell"
            return f"Not saved: {kept.by} had labelled that one elsewhere, as {answer}, and that stays."
        self._given_in_tab[tab].append(label)
        return None

    def undo(self, tab: str) -> str | None:
        """Takes back only what was given in this tab."""
        if self._given_in_tab[tab] and not self._book.take_back(self._given_in_tab[tab].pop()):
            return "Not undone: that label has been changed elsewhere since."
        return None

    def state(self, tab: str) -> dict[str, Any]:
        pile, form, waiting, history = self.pile, self.pile.form, self.waiting(), self._given_in_tab[tab]
        key, done = waiting[0] if waiting else None, len(pile.keys) - len(waiting)
        titles = _TITLES | ({"output": "Output A"} if form.grading.is_pairwise else {})
        fields = pile.item(key).row.items() if key else ()
        return {
            "title": pile.title,
            "judge": form.judge,
            "by": self.by,
            "rubric": form.rubric,
            "meanings": form.meanings,
            "choices": [{"name": name, "key": key} for name, key in form.choices.items()],
            "is_random": pile.is_random,
            "done": done,
            "goal": max(self._goal, done),
            "item": key
            and {"key": key, "fields": {titles.get(name, name.capitalize()): each for name, each in fields}},
            "can_undo": bool(history),
            "last": self._reveal(history[-1]) if history else None,
        }

    def figures(self) -> list[tuple[str, str]]:
        """From everyone's labels."""
        if (sheet := self.pile.sheet) is None:
            return []
        sheet.relabel(self._book.by_key(self.pile.form.judge), self.pile.item)
        if sum(entry.opinions is not None for entry in sheet.entries) < _FEWEST_FOR_AGREEMENT:
            return []
        from evalfw.calibration.pairs import Pairs

        pairs, corrected = Pairs(sheet.grading, sheet.entries), corrected_estimates(sheet)
        found: dict[str, Any] = (pairs.figures(pairs.verdicts) if pairs else {}) | corrected
        rate = "win rate" if pairs.is_pairwise else "pass rate"
        shown = {"accuracy": "Agreement", "kappa": "Kappa", f"corrected_{rate.replace(' ', '_')}": f"Corrected {rate}"}
        shown["corrected_hit_pass_rate"] = "Corrected, all hits"
        return [
            (title, str(Figure(found[key], ".2f" if key == "kappa" else ".0%")))
            for key, title in shown.items()
            if found.get(key)
        ]

    def _reveal(self, given: GivenLabel) -> dict[str, Any]:
        verdict, label = self.pile.item(given.key).judgment, given.scale.read(given.written)
        agrees = None
        if label and verdict.score is not None:
            agrees = Opinions({self.by: label}).agree_with(verdict.score, self.pile.form.grading)
        shown = {key: getattr(verdict, key) for key in ("score", "grade", "reasoning", "error")}
        return {"label": given.written, "verdict": shown, "agrees": agrees}
