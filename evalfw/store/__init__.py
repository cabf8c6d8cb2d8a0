"""The record of every run. Summaries, reports and uploads are functions of it."""

from evalfw.store.connection import FILE, working_on
from evalfw.store.database import Store
from evalfw.store.rows import Grading, Record, Run, StoredDataset, Sweep, Upload, from_stored

__all__ = ["FILE", "Grading", "Record", "Run", "Store", "StoredDataset", "Sweep", "Upload", "from_stored", "working_on"]
