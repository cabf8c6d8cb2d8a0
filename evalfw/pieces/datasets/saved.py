"""Reads a dict or a list that was saved as text, as happens in a spreadsheet's cell."""

import ast
import warnings
from typing import Any

from pydantic_core import from_json

from evalfw.core.values import json_value, within_depth


def structure_in(value: Any) -> Any:
    """The dict or list that a text spells, in JSON or as Python prints it. Anything else is given back as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        for parse in (from_json, ast.literal_eval):
            try:
                with warnings.catch_warnings(action="ignore"):
                    return json_value(parse(within_depth(value.strip())))
            except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
                continue
    return value
