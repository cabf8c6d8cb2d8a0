"""One person's work through a queue."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from evalfw.core.errors import ConfigError
from evalfw.features.labelling.form import Answer
from evalfw.features.labelling.labeller import Labeller, Saved
from evalfw.features.labelling.queue import Draw, LabelQueue
from evalfw.features.labelling.shown import item_json, label_json, verdict_json
from evalfw.results.browsing.shown import shortened
from evalfw.results.sections import Json
from evalfw.store.labels import TODAYS_READING, GivenLabel, person

_LABELS_ON_A_PAGE = 20


@dataclass
class _Tab:
    history: list[Saved] = field(default_factory=list)
    reopened: dict[str, GivenLabel | None] = field(default_factory=dict)
    """The outputs whose answers were undone, latest last, each with the label that the store was left with."""


class Progress(NamedTuple):
    waiting: list[str]
    gaps: int
    """How many outputs have only marked labels, and are not offered again while their verdicts are fresh in mind."""


class LabelSession:
    def __init__(self, queue: LabelQueue, labeller: Labeller, goal: int) -> None:
        """Someone who gives a name gets every output that lacks their own label; anyone else, those with none."""
        self.queue = queue
        self.labeller = labeller
        self._judge = queue.form.judge
        self._goal = min(goal, len(queue.keys))
        self._offered = set(queue.keys)
        # The store has labels from version 0.1.0 under other keys.
        self._old = {
            key: labels for key, labels in queue.given.items() if any(each.reading < TODAYS_READING for each in labels)
        }
        self._tabs: defaultdict[str, _Tab] = defaultdict(_Tab)

    def progress(self) -> Progress:
        """From the store, where another tab or process may have added labels."""
        done: set[str] = set()
        gaps = 0
        for key, labels in self._given().items():
            if self.labeller.is_named and not self.labeller.own_among(labels):
                continue
            if self._is_gap(labels):
                if not self.labeller.has_seen(self._judge, key):
                    continue
                gaps += 1
            done.add(key)
        return Progress([key for key in self.queue.keys if key not in done], gaps)

    def has_labels(self) -> bool:
        return any(label.written is not None for labels in self._given().values() for label in labels)

    def as_label(self, key: str, answer: Answer, by: str, draw: Draw) -> GivenLabel:
        return replace(
            self.queue.form.label(self.queue.item(key), answer, by),
            key=key,
            is_random=draw is Draw.RANDOM,
            is_for_difference=draw is Draw.DIFFERENCE,
            is_private=self.queue.is_private,
        )

    def label(self, key: str, answer: Answer, tab_id: str, *, is_retry: bool = False) -> str | None:
        """Gives what the person must be told, if it was not saved."""
        tab = self._tabs[tab_id]
        label = self._new_label(key, answer)
        kept = self.labeller.own(self._judge, key)
        left = tab.reopened.get(key)
        if kept is None or self._is_offered_again(key):
            saved = self.labeller.give(label, kept)
        elif left and left.at == kept.at:
            saved = self.labeller.change(label, kept)
        elif is_retry and kept.written == label.written:  # It was the reply that got lost.
            return None
        else:
            saved = None
        tab.reopened.pop(key, None)
        if saved:
            tab.history.append(saved)
            return None
        written = (kept and kept.written) or "cannot tell"
        note = f" Your note was: {answer.note}" if answer.note else ""
        return f"Not saved: {self.labeller.name} had labelled that one elsewhere, as {written}, and that stays.{note}"

    def change(self, key: str, answer: Answer, tab_id: str) -> None:
        saved = self.labeller.change(self._new_label(key, answer), self._own(key))
        if saved is None:
            raise ConfigError("That label was changed elsewhere at the same moment.")
        tab = self._tabs[tab_id]
        tab.history = [each._replace(label=saved.label) if each.label.key == key else each for each in tab.history]
        tab.reopened.pop(key, None)

    def undo(self, tab_id: str) -> str | None:
        """Takes back only what was given in this tab. A blind answer stays once its verdict may be known."""
        tab = self._tabs[tab_id]
        if not tab.history:
            return None
        label, before = tab.history[-1]
        would_lose_blind_answer = label.unmarked() and not (before and before.unmarked())
        if would_lose_blind_answer and not self.labeller.is_still_blind(self._judge, label.key):
            before = label
        is_undone = self.labeller.label_store.swap(label, before)
        tab.history.pop()
        if not is_undone:
            return "Not undone: that label has been changed elsewhere since."
        tab.reopened[label.key] = before
        return None

    def state(self, tab_id: str) -> Json:
        queue, tab = self.queue, self._tabs[tab_id]
        waiting, gaps = self.progress()
        waiting = list(dict.fromkeys([*reversed(tab.reopened), *waiting]))
        done = len(queue.keys) - len(waiting)
        return queue.form.json() | {
            "title": queue.title,
            "by": self.labeller.name,
            "is_random": queue.draw is Draw.RANDOM,
            "draw": queue.draw,
            "done": done,
            "goal": max(self._goal, done),
            "gaps": gaps,
            "has_figures": queue.run is not None,
            "item": self._next(waiting[0], tab) if waiting else None,
            "can_undo": bool(tab.history),
            "last": self._with_verdict(tab.history[-1].label) if tab.history else None,
        }

    def own_labels(self, start: int) -> Json:
        """A page of them, newest first."""
        own = list(filter(None, map(self.labeller.own_among, self._given().values())))
        own.sort(key=lambda label: -label.at)
        page = [
            label_json(label) | shortened({name: label.row.get(name) for name in ("input", "output")})
            for label in own[start : start + _LABELS_ON_A_PAGE]
        ]
        return {"total": len(own), "page_size": _LABELS_ON_A_PAGE, "labels": page}

    def own_label(self, key: str, *, shows_verdict: bool) -> Json:
        """With its output. A verdict is given only for an output that has this person's label."""
        label = self._own(key)
        if shows_verdict:
            self.labeller.sees_verdict(self._judge, key)
        shown = self._with_verdict(label) if shows_verdict else label_json(label)
        return shown | {"item": self._item(key)}

    def _next(self, key: str, tab: _Tab) -> Json:
        """An output that is offered again comes without the earlier answer, which the verdict may have swayed."""
        left = tab.reopened.get(key)
        return self._item(key) | {"kept": label_json(left) if left and left.unmarked() else None}

    def _item(self, key: str) -> Json:
        is_seen = self.labeller.has_seen(self._judge, key)
        return item_json(self.queue.item(key), self.queue.form) | {"key": key, "is_seen": is_seen}

    def _with_verdict(self, label: GivenLabel) -> Json:
        return label_json(label) | verdict_json(self.queue.item(label.key), label, self.queue.form)

    def _new_label(self, key: str, answer: Answer) -> GivenLabel:
        if key not in self._offered:
            raise ConfigError(f"That output is not among those of {self.queue.title}.")
        return self.as_label(key, answer, self.labeller.name, self.queue.draw)

    def _given(self) -> dict[str, list[GivenLabel]]:
        """Everyone's labels of this queue's outputs."""
        stored = self.labeller.label_store.by_key(self._judge)
        given = {key: labels for key, labels in stored.items() if key in self._offered}
        for key in self._old.keys() & self._offered:
            newer = {person(each.by) for each in given.setdefault(key, [])}
            given[key] += [each for each in self._old[key] if person(each.by) not in newer]
        return given

    def _own(self, key: str) -> GivenLabel:
        label = self.labeller.own_among(self._given().get(key, ()))
        if label is None:
            raise ConfigError(f"{self.labeller.name} has no label for that output.")
        return label

    def _is_gap(self, labels: list[GivenLabel]) -> bool:
        """Only a random sample can have one."""
        return self.queue.draw is not Draw.PICKED and not any(each.unmarked() for each in labels)

    def _is_offered_again(self, key: str) -> bool:
        return not self.labeller.has_seen(self._judge, key) and self._is_gap(self._given()[key])
