"""The spec as a JSON Schema, for editors. It takes the short forms too, and leaves the finer checks to loading."""

from typing import Any

from pydantic.json_schema import models_json_schema

from kneesearch.spec.families import FAMILIES
from kneesearch.spec.schema import Spec

ONE_OR_MORE = {
    "Ablation": ("design", "components", "training_shares", "same_size_controls"),
    "Report": ("endpoints", "subgroups"),
    "Spec": ("seeds",),
}


def numbers_as_text(schema: Any) -> Any:
    """A name such as 2 needs no quotes."""
    if isinstance(schema, list):
        return list(map(numbers_as_text, schema))
    if not isinstance(schema, dict):
        return schema
    free_text = schema.get("type") == "string" and "enum" not in schema
    changed = {key: numbers_as_text(value) for key, value in schema.items()}
    return changed | ({"type": ["string", "number"]} if free_text else {})


def json_schema() -> dict[str, Any]:
    models: list[Any] = [(each, "validation") for each in (Spec, *FAMILIES.values())]
    sections = numbers_as_text(models_json_schema(models)[1])
    parts = sections["$defs"]
    for section, keys in ONE_OR_MORE.items():
        for field in (parts[section]["properties"][key] for key in keys):
            forms = field.pop("anyOf", None) or [{"type": field.pop("type"), "items": field.pop("items")}]
            field["anyOf"] = [*forms, forms[0]["items"]]
    data = parts["Data"]["properties"]
    data["classes"]["anyOf"] += [{"type": "array"}, {"type": "object"}]
    data["split"]["anyOf"].append({"type": "array"})
    data["sheets"]["anyOf"].append({"type": "string"})
    data["where"]["additionalProperties"] = {"type": ["array", "string", "number"]}
    del parts["Data"]["required"]  # --data may give the path.
    for options in FAMILIES.values():
        parts[options.__name__]["properties"]["family"] = {}
    spec = parts.pop("Spec")
    spec["required"] = ["model"]
    spec["properties"]["model"] = {
        "type": "object",
        "required": ["family"],
        "properties": {"family": {"anyOf": [{"enum": list(FAMILIES)}, {"type": "string", "pattern": ":"}]}},
        "allOf": [
            {"if": {"properties": {"family": {"const": name}}}, "then": {"$ref": f"#/$defs/{options.__name__}"}}
            for name, options in FAMILIES.items()
        ],
    }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **spec, **sections}
