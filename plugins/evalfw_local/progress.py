"""The bar that is shown while a model is downloaded or converted."""

from typing import Any

from tqdm import tqdm


def progress_bar(title: str, total_bytes: int) -> tqdm[Any]:
    """It is drawn only on a terminal, so that logs stay readable."""
    return tqdm(desc=title, total=total_bytes, unit="B", unit_scale=True, disable=None)
