"""JSON Schemas in the plain form that every client's model accepts: no references, and no unions with null as input."""

from typing import Any

import msgspec

Schema = dict[str, Any]

_PROSE = ("title", "description")


def output_schema(kind: type) -> Schema:
    [root], definitions = msgspec.json.schema_components([kind], ref_template="{name}")

    def inline(node: Any) -> Any:
        if not isinstance(node, dict):
            return [inline(item) for item in node] if isinstance(node, list) else node
        if "$ref" in node:  # A struct's own title and docstring are for this code's readers.
            struct = {key: value for key, value in definitions[node["$ref"]].items() if key not in _PROSE}
            node = struct | {key: value for key, value in node.items() if key != "$ref"}
        typed = {"type": "string"} if "enum" in node else {}
        return typed | {key: inline(value) for key, value in node.items()}

    return dict(inline(root))


def input_schema(kind: type) -> Schema:
    schema = output_schema(kind)
    return schema | {"properties": {name: _without_null(field) for name, field in schema["properties"].items()}}


def _without_null(field: Schema) -> Schema:
    """An argument that may be None is shown as one that may be left out."""
    if field.get("default", ...) is not None:
        return field
    [choice] = [choice for choice in field["anyOf"] if choice != {"type": "null"}]
    return {**choice, **{key: value for key, value in field.items() if key not in ("anyOf", "default")}}
