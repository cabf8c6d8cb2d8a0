"""Weave as a tracker and a source of datasets, and its scorers as judges."""

import os

os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # Importing weave sets up Sentry otherwise.

from evalfw_weave.scorers import scorer

__all__ = ["scorer"]
