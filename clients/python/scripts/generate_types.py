"""Writes belay_harness/types.py from the server's OpenRPC document. With --check, it only compares them."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

PACKAGE = Path(__file__).resolve().parents[1]
TARGET = PACKAGE / "src/belay_harness/types.py"
ROOTS = ["Action", "Context", "Entry", "LaneRecord", "LaneStatus", "ModelRequest", "SessionSnapshot", "Snapshot"]
SCALARS = {"string": "str", "number": "float", "integer": "int", "boolean": "bool", "null": "None"}
# Every other number that the server sends is whole.
FRACTIONS = {"cost", "delayMs", "ms", "expiresAt", "wakeAt"}
HEADER = '''"""What the server sends. Each field is an attribute in snake case, and a key as the protocol spells it.

Made from the protocol by scripts/generate_types.py. Do not edit.
"""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

from ._shape import Event, Shape
'''


def name_of(reference: Schema) -> str:
    return str(reference["$ref"]).rpartition("/")[2]


def variants_of(schema: Schema) -> list[Schema]:
    return list(schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf") or ())


class Generator:
    """Collects the source of each type that is asked for, and of those that it refers to."""

    def __init__(self, schemas: dict[str, Schema], events: list[str]) -> None:
        self.classes: dict[str, str] = {}
        self.aliases: dict[str, str] = {}
        self._schemas = schemas
        self._events = events

    def named(self, name: str) -> str:
        schema = self._schemas[name]
        if "properties" in schema:
            self.classes[name] = self._class(name, schema)
        elif "enum" in schema and "description" not in schema:
            return self._hint(schema)
        else:
            self.aliases[name] = f"{name}: TypeAlias = {self._hint(schema)}"
        return name

    def _class(self, name: str, schema: Schema) -> str:
        lines = [f"class {name}({'Event' if name in self._events else 'Shape'}):"]
        if "description" in schema:
            lines += [f'    """{schema["description"]}"""', ""]
        for key, field in schema["properties"].items():
            attribute, hint = re.sub("[A-Z]", lambda upper: f"_{upper[0].lower()}", key), self._hint(field)
            hint = hint if key in FRACTIONS else hint.replace("float", "int")
            if hasattr(dict, attribute):
                raise ValueError(f"{name}.{attribute} would be hidden by the method of dict.")
            is_optional = key not in schema.get("required", ()) and hint != "Any" and not hint.endswith("None")
            lines.append(f"    {attribute}: {hint}{' | None' if is_optional else ''}")
            if "description" in field:
                lines.append(f'    """{field["description"]}"""')
        return "\n".join(lines)

    def _hint(self, schema: Schema) -> str:
        if "$ref" in schema:
            return self.named(name_of(schema))
        if variants_of(schema):
            return " | ".join(map(self._hint, variants_of(schema)))
        if "enum" in schema or "const" in schema:
            return f"Literal[{', '.join(map(repr, schema.get('enum') or [schema['const']]))}]"
        kind = schema.get("type", [])
        if kind in ("array", "object"):
            return f"list[{self._hint(schema['items'])}]" if kind == "array" else "dict[str, Any]"
        return " | ".join(SCALARS[one] for one in ([kind] if isinstance(kind, str) else kind)) or "Any"


def generate(document: Schema) -> str:
    schemas = document["components"]["schemas"]
    [hook] = (method for method in document["methods"] if method["name"] == "hook/run")
    [hook_event] = (param["schema"] for param in hook["params"] if param["name"] == "event")
    events = [*map(name_of, variants_of(schemas["Event"])), "SnapshotEvent"]
    generator = Generator(schemas, events)
    for name in (*ROOTS, *events, *map(name_of, variants_of(hook_event))):
        generator.named(name)
    classes = [source for _, source in sorted(generator.classes.items())]
    source = "\n\n".join([HEADER, *classes, *generator.aliases.values(), f"AnyEvent: TypeAlias = {' | '.join(events)}"])
    formatter = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(TARGET)]
    return subprocess.check_output(formatter, input=source, text=True)


if __name__ == "__main__":
    source = generate(json.loads(subprocess.check_output(["node", PACKAGE / "../../dist/cli.js", "rpc", "--schema"])))
    if "--check" not in sys.argv:
        TARGET.write_text(source)
    elif TARGET.read_text() != source:
        sys.exit("types.py is out of date. In clients/python, run: .venv/bin/python scripts/generate_types.py")
