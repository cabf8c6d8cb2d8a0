"""Labels as version 0.1.0 stored them, for outputs that its fixtures do not have."""

from pathlib import Path

from evalfw.core.label_scale import LabelScale
from evalfw.core.text import digest
from evalfw.store.labels import GivenLabel, LabelStore


def give_release_label(store, query, hit):
    """A pass for the judge `relevance`, keyed by the hit's keys in the order in which they are given."""
    key = digest([[query, hit], []])[:16]
    label = GivenLabel("relevance", key, "first", "pass", LabelScale(), True, 0, {"input": query, "output": hit})
    LabelStore(Path(store)).merge([label])
