"""JSON Schema in the small dialect that every model provider accepts."""

from typing import Any

from pydantic import BaseModel

# pydantic leaves its own names on bounds that follow a validator.
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


def plain_schema(model: type[BaseModel], *, nulls: bool = False) -> dict[str, Any]:
    """The schema with no references or titles. Optional fields are shown as nullable only with `nulls`."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def plain(node: dict[str, Any]) -> dict[str, Any]:
        node = {_BOUNDS.get(key, key): value for key, value in node.items() if value is not None}
        node.pop("title", None)
        if reference := node.pop("$ref", None):
            return plain(definitions[reference.rpartition("/")[2]] | node)
        if choices := node.pop("anyOf", None):
            kept = [plain(choice) for choice in choices if nulls or choice.get("type") != "null"]
            return (kept[0] if len(kept) == 1 else {"anyOf": kept}) | node
        for key in ("items", "additionalProperties"):
            if isinstance(node.get(key), dict):
                node[key] = plain(node[key])
        if "properties" in node:
            node["properties"] = {name: plain(field) for name, field in node["properties"].items()}
        return node

    schema.pop("description", None)
    return plain(schema)
