"""Makes JSON text fit to be stored."""

import re

from evalfw.core.text import well_formed
from evalfw.core.values import within_depth

# An escaped backslash and a whole pair are matched so that no part of them is taken for a half.
_HALF_OF_A_PAIR = re.compile(r"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|u([dD][89a-fA-F][0-9a-fA-F]{2}))")


def storable_json(text: str) -> str:
    """JSON that is not nested too deeply, and has no half of an emoji, as text that was cut to a length may."""
    return within_depth(_HALF_OF_A_PAIR.sub(_replacement, text))


def _replacement(escape: re.Match[str]) -> str:
    return well_formed(chr(int(escape[1], 16))) if escape[1] else escape[0]
