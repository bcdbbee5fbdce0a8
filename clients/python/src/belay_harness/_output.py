"""Answers as instances of your types."""

import contextlib
import dataclasses
import json
from collections.abc import Mapping
from typing import Any, cast

from ._errors import AgentHarnessError
from ._outcome import Outcome, Output
from ._records import to_record
from ._values import Json, to_exact_json, with_large_integers

OutputSchema = type[Output] | Mapping[str, Any] | None


def schema_of(schema: OutputSchema[Any]) -> Mapping[str, Any] | None:
    """The JSON Schema that a model is shown."""
    if schema is None or isinstance(schema, Mapping):
        return schema
    from pydantic import TypeAdapter

    return sendable(TypeAdapter(schema).json_schema())


def sendable(schema: Json) -> Json:
    """A bound such as 2**63 - 1 would be refused. The model is only shown the schema, so a near one will do."""
    return dict(to_exact_json(schema, float))


def parse(kind: type[Output], value: object) -> Output:
    """A JSON value as an instance of a type. Raises `ValueError`, in words for a model, if it does not fit."""
    import pydantic

    validate = getattr(kind, "model_validate_json", None) or pydantic.TypeAdapter(kind).validate_json
    # A strict type takes a date or an enum from JSON, but not from the string that JSON became.
    try:
        return cast(Output, validate(json.dumps(value)))
    except pydantic.ValidationError as problem:
        with contextlib.suppress(pydantic.ValidationError):
            if (numbers := with_large_integers(value)) != value:
                return cast(Output, validate(json.dumps(numbers)))
        lines = (f"{'.'.join(map(str, error['loc']))}: {error['msg']}".removeprefix(": ") for error in problem.errors())
        raise ValueError("\n".join(lines)) from problem


def problem_with(kind: type[Any], value: object) -> str | None:
    """Why a value does not fit a type, in words for the model."""
    try:
        parse(kind, value)
    except ValueError as problem:
        return str(problem)
    return None


def to_typed_outcome(wire: Json, schema: OutputSchema[Output]) -> Outcome[Output]:
    outcome: Outcome[Output] = to_record(Outcome, wire)
    if "output" not in wire or schema is None or isinstance(schema, Mapping):
        return outcome
    try:
        return dataclasses.replace(outcome, output=parse(schema, wire["output"]))
    except ValueError as problem:
        # The answer was stored without this type's validators.
        error = AgentHarnessError("output_invalid", f"The answer does not fit output_schema: {problem}")
        return dataclasses.replace(outcome, status="failed", output=None, error=error)
