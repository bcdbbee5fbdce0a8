"""Makes dataclasses of what the server sends."""

import dataclasses
import functools
from collections.abc import Callable
from datetime import datetime, timezone
from types import UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from ._errors import BelayError, from_wire
from ._values import Json, camel_case

Record = TypeVar("Record")


def to_record(kind: type[Record], wire: Json) -> Record:
    """Each field is read by its name in camel case. One that is absent is None or, if it is a sequence, empty."""
    return cast(Record, _reader(cast(Any, kind))(wire))


@functools.cache
def _reader(hint: Any) -> Callable[[Any], Any]:
    origin = get_origin(hint)
    if origin in (list, tuple, Union, UnionType):
        read = _reader(get_args(hint)[0])
        if origin in (Union, UnionType):
            return lambda value: None if value is None else read(value)
        return lambda values: origin(map(read, values or ()))
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        fields = [(name, camel_case(name), _reader(field)) for name, field in get_type_hints(hint).items()]
        return lambda wire: hint(**{name: read(wire.get(key)) for name, key, read in fields})
    if hint is datetime:
        return lambda unix_ms: datetime.fromtimestamp(unix_ms / 1000, timezone.utc)
    return from_wire if hint is BelayError else lambda value: value
