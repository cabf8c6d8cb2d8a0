"""The record of every run. Summaries, reports and uploads are functions of it."""

from evalfw.store.connection import FILE, in_use, working_on
from evalfw.store.database import Store
from evalfw.store.grading import Calibration, Grading
from evalfw.store.rows import (
    Record,
    Refusal,
    Run,
    Settled,
    StoredDataset,
    Sweep,
    Upload,
    from_stored,
)

__all__ = [
    "FILE",
    "Calibration",
    "Grading",
    "Record",
    "Refusal",
    "Run",
    "Settled",
    "Store",
    "StoredDataset",
    "Sweep",
    "Upload",
    "from_stored",
    "in_use",
    "working_on",
]
