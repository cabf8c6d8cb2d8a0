"""The one reader of what apps return. Targets, datasets, trackers' scorers and guards all use it."""

from evalfw.pieces.reader.paths import Unreadable
from evalfw.pieces.reader.result import Reader, Reading

__all__ = ["Reader", "Reading", "Unreadable"]
