"""The record of every run. Summaries, reports and uploads are functions of it."""

from evalfw.store.database import Store, from_stored
from evalfw.store.rows import Grading, Record, Run, StoredDataset, Upload

__all__ = ["Grading", "Record", "Run", "Store", "StoredDataset", "Upload", "from_stored"]
