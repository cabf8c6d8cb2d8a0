"""YAML as people mean it: `yes`, `no`, `007` and dates stay text, keys are text, and a repeated key is an error."""

import re
import sys
from typing import Any

import yaml

_Base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_CHARACTERS_OF_A_VALUE = 100
_MERGE = "tag:yaml.org,2002:merge"
_PLAIN_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9][0-9]*)",
    "float": r"-?((0|[1-9][0-9]*)?\.[0-9]+([eE][-+]?[0-9]+)?|[1-9][eE]-[0-9]+)",
    "merge": r"<<",
}


class Loader(_Base):  # type: ignore[misc]
    yaml_implicit_resolvers = {  # noqa: RUF012
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(f"({form})$")) for tag, form in _PLAIN_SCALARS.items()]
    }

    most_repeated_values = 20_000
    """How many values aliases may add to a document. A few lines of them can stand for billions."""

    def construct_document(self, node: yaml.Node) -> Any:
        sizes: dict[yaml.Node, int] = {}
        if _size(node, sizes) - sum(map(_own_size, sizes)) > self.most_repeated_values:
            problem = f"its aliases (*name) repeat more than {self.most_repeated_values:,} values"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[str, Any]:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(problem="text that starts with { needs quotes", problem_mark=key.start_mark)
            if key.tag != _MERGE and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep=True) for key, value in node.value}


def _size(node: yaml.Node, sizes: dict[yaml.Node, int]) -> int:
    """With every alias written out. An alias is the same node again, so each is walked once."""
    if node not in sizes:
        sizes[node] = sys.maxsize  # What a node that contains itself finds.
        children = [] if isinstance(node, yaml.ScalarNode) else node.value
        if isinstance(node, yaml.MappingNode):
            children = [child for pair in children for child in pair]
        sizes[node] = _own_size(node) + sum(_size(child, sizes) for child in children)
    return sizes[node]


def _own_size(node: yaml.Node) -> int:
    return 1 + len(node.value) // _CHARACTERS_OF_A_VALUE if isinstance(node, yaml.ScalarNode) else 1


def explain(error: yaml.YAMLError, file: object) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"{file}, line {error.problem_mark.line + 1}: not valid YAML: {error.problem}."
    return f"{file} cannot be read: save it as UTF-8 ({' '.join(str(error).split())})."


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = "|" if "\n" in data else None
        if "\x85" in data:  # YAML takes it for a line break unless it is escaped, which needs double quotes.
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=style)


_Dumper.add_representer(str, _Dumper.represent_str)
for _tag, _form in Loader.yaml_implicit_resolvers[None]:  # Quote whatever our own loader would not read as text.
    _Dumper.add_implicit_resolver(_tag, _form, None)


def dump(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=120)
