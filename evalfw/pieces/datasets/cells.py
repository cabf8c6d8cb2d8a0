"""Reads the lists and objects that were saved into a cell as text: as JSON, or as Python or NumPy prints them."""

import ast
import re
import warnings
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from evalfw.core.values import json_value, opaque_kind, within_depth
from evalfw.pieces.formats.json_text import storable_json

_STARTS = ("[", "{", "(", "array(")
_ENDS = ("]", "}", ")")
_PLAIN_STRING = re.compile(r""" '[^'\\]*+' | "[^"\\]*+" """, re.VERBOSE)
_PLAIN_LIST = re.compile(rf"\[ (?:{_PLAIN_STRING.pattern}) (?: ,\s (?:{_PLAIN_STRING.pattern}) )*+ \]", re.VERBOSE)
_ADJACENT_STRINGS = re.compile(r"""['"]\s+[ub]?['"]""")
_TOKEN = re.compile(
    r"""
    (?P<string> [ub]? (?: '(?:[^'\\]|\\.)*+' | "(?:[^"\\]|\\.)*+" ) )
    | (?P<curly> “[^”]*+” | ‘[^‘]*?’(?=\s*[,\]]) )
    | (?P<dtype> ,\s*dtype=[^()]*+ )
    | (?P<opening> [\[{] | (?:array|np\.\w+)?\( )
    | (?P<closing> [\]})] )
    | (?P<word> [\w.+-]+ )
    | (?P<space> \s+ )
    | .
    """,
    re.VERBOSE | re.DOTALL,
)
_WORDS = {"nan": "None", "null": "None", "true": "True", "false": "False", "np.True_": "True", "np.False_": "False"}


@dataclass
class _Bracket:
    """One that is still open."""

    is_list: bool
    has_commas: bool = False
    gaps: list[int] = field(default_factory=list)
    """The places of the spaces that follow its items."""


def structure_in(cell: Any) -> Any:
    """The list or the object that a cell's text spells; otherwise the cell itself."""
    if not isinstance(cell, str) or not (text := cell.strip()).startswith(_STARTS) or not text.endswith(_ENDS):
        return cell
    for parse in (_from_json, _from_python, _from_numpy):
        try:
            value = parse(text)
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            continue
        return value if isinstance(value, list | dict) else cell
    return cell


def list_in(cell: Any) -> list[Any] | None:
    """The list that a cell's text spells, if it does."""
    if not isinstance(cell, str) or cell.startswith("{"):
        return None
    value = structure_in(cell)
    return value if isinstance(value, list) else None


def _from_json(text: str) -> Any:
    return from_json(storable_json(text))


def _from_python(text: str) -> Any:
    if _PLAIN_LIST.fullmatch(text):  # The usual case, for which Python's parser is several times slower.
        return [quoted[1:-1] for quoted in _PLAIN_STRING.findall(text)]
    if _ADJACENT_STRINGS.search(text):
        raise ValueError("Python would join two items of an array into one string")
    return _literal(text)


def _from_numpy(text: str) -> Any:
    """NumPy puts no commas between an array's items, and writes `array(...)` around one inside another value."""
    tokens: list[str] = []
    brackets = [_Bracket(is_list=False)]
    previous = None
    for match in _TOKEN.finditer(text):
        kind, token = match.lastgroup, match[0]
        if kind == "string":
            token = token.replace("\r", r"\r").replace("\n", r"\n")
        elif kind == "curly":  # A spreadsheet may curl the quotes of a list that is typed into it.
            token = repr(token[1:-1])
        elif kind == "dtype":
            token = ""
        elif kind == "word":
            token = _WORDS.get(token, token)
        elif kind == "opening":
            token = token[-1]
            brackets.append(_Bracket(is_list=token == "["))
        elif kind == "closing" and len(brackets) > 1:
            bracket = brackets.pop()
            if bracket.is_list and not bracket.has_commas:
                for gap in bracket.gaps:
                    tokens[gap] = ","
        elif kind == "space":
            token = " "  # Python takes no other kind, such as a no-break space.
            if previous in ("string", "word", "closing"):
                brackets[-1].gaps.append(len(tokens))
        elif token == ",":
            brackets[-1].has_commas = True
        tokens.append(token)
        previous = kind
    return _literal("".join(tokens))


def _literal(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # They are about backslashes, which are kept.
        value = json_value(ast.literal_eval(within_depth(text)))
    if "..." in text and opaque_kind(value):
        raise ValueError("dots stand for items that were left out")
    return value
