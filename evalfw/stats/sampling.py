"""Draws items with chances in proportion to their sizes, by priority sampling (Duffield, Lund and Thorup, 2007).

Each item has a lot, a uniform number from 0 to 1, and the items are drawn in the order of lot divided by size. Any
start of that order is a random sample whose chances are known, so people can stop labelling when they like.
"""

from collections.abc import Callable, Mapping


class RandomOrder[K]:
    def __init__(self, sizes: Mapping[K, float], lot: Callable[[K], float]) -> None:
        """An item of size 0 is never drawn."""
        self._sizes = sizes
        self._lot = lot
        self.keys = sorted((key for key, size in sizes.items() if size > 0), key=self._place)

    def chances(self, drawn: int) -> dict[K, float]:
        """Each item's chance of being among the first `drawn`."""
        if drawn >= len(self.keys):
            return dict.fromkeys(self.keys, 1.0)
        limit = self._place(self.keys[drawn]) if drawn else 0.0
        return {key: min(1.0, self._sizes[key] * limit) for key in self.keys}

    def _place(self, key: K) -> float:
        return self._lot(key) / self._sizes[key]
