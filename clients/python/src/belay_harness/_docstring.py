"""Reads what a tool's docstring tells a model."""

import inspect
from collections.abc import Callable


def read_docstring(function: Callable[..., object]) -> tuple[str | None, dict[str, str]]:
    """The text without its list of arguments, and what that says of each. Google, NumPy and Sphinx styles are read."""
    text = inspect.getdoc(function)
    if not text or "\n" not in text:
        return text, {}
    import docstring_parser

    parsed = docstring_parser.parse(text)
    if not parsed.params:
        return text, {}
    parsed.meta, params = [part for part in parsed.meta if part not in parsed.params], parsed.params
    return docstring_parser.compose(parsed).strip(), {
        one.arg_name: one.description for one in params if one.description
    }
