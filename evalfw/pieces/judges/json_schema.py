"""The rule that the output is JSON of a given shape."""

from collections.abc import Iterator
from typing import Annotated, Any

import regex
import yaml
from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.validators import extend, validator_for
from pydantic import BeforeValidator, Field
from pydantic_core import from_json
from referencing import Registry

from evalfw.core.protocols import Resources
from evalfw.core.records import Case, Output
from evalfw.core.settings import text_or_file
from evalfw.core.yaml_text import Loader, explain
from evalfw.pieces.judges.regex import is_found
from evalfw.pieces.judges.rules import Rule, RuleSettings


def _load(schema: Any) -> Any:
    try:
        if isinstance(schema, str):
            schema = yaml.load(text_or_file(schema), Loader)
        if isinstance(schema, dict):
            validator_for(schema, Draft202012Validator).check_schema(schema)
    except yaml.YAMLError as error:
        raise ValueError(explain(error, "the schema")) from None
    except SchemaError as error:
        raise ValueError(f"not a JSON schema: {error.message}") from None
    return schema


def _check_pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """As jsonschema's own, but with a limit on backtracking."""
    if isinstance(instance, str) and not is_found(regex.compile(pattern), instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


class JsonSchema(Rule):
    class Settings(RuleSettings):
        shape: Annotated[dict[str, Any], BeforeValidator(_load)] = Field(alias="schema", default_factory=dict)

    reads_last_turn = True

    def __init__(self, settings: Settings, resources: Resources) -> None:
        super().__init__(settings, resources)
        draft = validator_for(settings.shape, Draft202012Validator)
        kind = extend(draft, {"pattern": _check_pattern})  # type: ignore[no-untyped-call]
        # With no registry of its own, jsonschema would fetch a remote $ref.
        self._validator = kind(settings.shape, registry=Registry(), format_checker=kind.FORMAT_CHECKER)

    def check(self, case: Case, output: Output) -> tuple[bool, str]:
        value = output.value
        try:
            instance = from_json(value, allow_inf_nan=False) if isinstance(value, str) else value
        except ValueError as error:
            return False, f"The output is not JSON: {error}."
        if problem := best_match(self._validator.iter_errors(instance)):
            return False, f"At {problem.json_path}: {problem.message}."
        return True, "The output fits the schema."
