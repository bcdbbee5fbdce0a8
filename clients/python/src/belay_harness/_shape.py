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
            key, convert = _field(type(self), name)
            value = self.get(key)
            if isinstance(value, (dict, list)):
                value = self[key] = convert(value)
            return value

        def __setattr__(self, name, value):
            self[_field(type(self), name)[0]] = value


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
    return _converter(hint)(value)


@functools.cache
def _field(shape: type[Shape], name: str) -> tuple[str, Callable[[Any], Any]]:
    if name.startswith("_") or name not in _hints(shape):
        raise AttributeError(f"{shape.__name__} has no field {name}.")
    return camel_case(name), _converter(_hints(shape)[name])


_hints = functools.cache(get_type_hints)


@functools.cache
def _converter(hint: Any) -> Callable[[Any], Any]:
    """Makes a dict the shape that a hint names, and so for each item of a list. In a union, a tag says which."""
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    item = next((_converter(get_args(one)[0]) for one in options if get_origin(one) is list), None)
    shapes = [one for one in options if not get_origin(one) and isinstance(one, type) and issubclass(one, Shape)]
    tag, kinds, otherwise = "", {}, shapes[0] if shapes else None
    if len(shapes) > 1:
        tag = next(name for name in ("type", "role") if get_origin(_hints(shapes[0]).get(name)) is Literal)
        kinds = {get_args(_hints(shape)[tag])[0]: shape for shape in shapes}
        # A newer server may send an event or a block that this client has no class for.
        otherwise = Event if issubclass(shapes[0], Event) else None

    def convert(value: Any) -> Any:
        if type(value) is dict:
            kind = kinds.get(value.get(tag), otherwise) if kinds else otherwise
            return kind(value) if kind else value
        if item and isinstance(value, list) and value and not isinstance(value[0], Shape):
            value[:] = map(item, value)
        return value

    return convert
