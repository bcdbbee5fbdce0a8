"""Python's values as the protocol has them, and back."""

import functools
import json
import os
import re
import uuid
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

Json = dict[str, Any]

_LARGEST_EXACT = 2**53 - 1
_LARGE_INTEGER = "$largeInteger"


@functools.cache
def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


def id_or_new(id: str | uuid.UUID | None) -> str:
    """An id as the server will spell it. With one, a request can be sent again if the server dies before it answers."""
    if id is None:
        return uuid.uuid4().hex
    return str(id) if isinstance(id, uuid.UUID) else id


def _plain(value: object) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    from pydantic_core import to_jsonable_python

    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)


to_json_text = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_plain).encode


def to_exact_json(value: object, spell: Callable[[str], object] = str) -> Any:
    """A value as JSON, with each integer that a double would round as a string of digits, or as `spell` makes it."""
    return json.loads(
        to_json_text(value),
        parse_int=lambda digits: int(digits) if abs(int(digits)) <= _LARGEST_EXACT else spell(digits),
    )


def to_step_result(value: object) -> Any:
    """Only this client reads a step's result, so it can mark large integers and give them back as they were."""
    return to_exact_json(value, lambda digits: {_LARGE_INTEGER: digits})


def with_large_integers(value: Any) -> Any:
    """JSON with a number for each string of digits that a double would have rounded, as a model's integers arrive."""
    if isinstance(value, dict):
        return {key: with_large_integers(field) for key, field in value.items()}
    if isinstance(value, list):
        return [with_large_integers(item) for item in value]
    return int(value) if isinstance(value, str) and re.fullmatch(r"-?[1-9][0-9]{15,99}", value) else value


def from_step_result(result: object) -> Any:
    return json.loads(
        json.dumps(result), object_hook=lambda one: int(one[_LARGE_INTEGER]) if one.keys() == {_LARGE_INTEGER} else one
    )


def to_unix_ms(time: datetime) -> int:
    """A time without a zone is local, as everywhere in Python."""
    if not isinstance(time, datetime):
        raise TypeError(f"A time must be a datetime, and not {type(time).__name__}.")
    return round(time.timestamp() * 1000)
