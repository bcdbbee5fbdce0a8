"""Dicts from the server whose fields are typed attributes too."""

import functools
from collections.abc import Callable
from types import UnionType
from typing import TYPE_CHECKING, Any, Literal, Union, get_args, get_origin, get_type_hints

from ._values import Json, camel_case


class Shape(dict[str, Any]):
    """A dict as the protocol spells it. Each field is also an attribute in snake case, None if it is absent."""

    # A type checker must go by the annotations alone, so that it finds a misspelt field.
    if not TYPE_CHECKING:

        def __getattr__(self, name):
            key = _key_of(self, name)
            if key in self:
                self[key] = shaped(self[key], _hints(type(self))[name])
            return self.get(key)

        def __setattr__(self, name, value):
            self[_key_of(self, name)] = value


class Event(Shape):
    """Something that happened on a lane. Its `type` says which class of `belay_harness.types` it is."""

    type: str
    lane: str

    @property
    def text(self) -> str:
        """The new piece of the reply's text, or "" if this event carries none."""
        piece = self.get("assistantMessageEvent")
        return piece["delta"] if piece and piece["type"] == "text_delta" else ""

    @property
    def data(self) -> Json:
        """The event as a plain dict."""
        return dict(self)


def shaped(value: Any, hint: Any) -> Any:
    """A value as the shape, union or list that `hint` names. Its fields are converted when they are read."""
    if isinstance(value, list) and get_origin(hint) is not list:
        hint = next((one for one in get_args(hint) if get_origin(one) is list), None)
    if isinstance(value, list) and hint and value and not isinstance(value[0], Shape):
        value[:] = map(_converter(get_args(hint)[0]), value)
    return _converter(hint)(value) if type(value) is dict else value


def _key_of(shape: Shape, name: str) -> str:
    if name.startswith("_") or name not in _hints(type(shape)):
        raise AttributeError(f"{type(shape).__name__} has no field {name}.")
    return camel_case(name)


_hints = functools.cache(get_type_hints)


@functools.cache
def _converter(hint: Any) -> Callable[[Any], Any]:
    """Makes a dict the shape that a hint names. In a union, its `type` or `role` says which."""
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    shapes = [one for one in options if not get_origin(one) and isinstance(one, type) and issubclass(one, Shape)]
    if len(shapes) < 2:
        return shapes[0] if shapes else lambda value: value
    tag = next(name for name in ("type", "role") if get_origin(_hints(shapes[0]).get(name)) is Literal)
    kinds = {get_args(_hints(shape)[tag])[0]: shape for shape in shapes}
    # A newer server may send an event or a block that this client has no class for.
    otherwise = Event if issubclass(shapes[0], Event) else dict
    return lambda value: kinds.get(value.get(tag), otherwise)(value)
