"""A scenario as the study file gives it, in which a list of values makes a grid."""

import json
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

from pydantic import TypeAdapter, ValidationError

from hivcohort.schema import Keys

# By dotted name, such as `cd4.sd_residual`.
Parameters = dict[str, Any]


def scenario_class(analysis: str) -> type[Keys]:
    return import_module(f"hivcohort.{analysis}.scenarios").Scenario


def flat(keys: Mapping[str, Any], prefix: str = "") -> Parameters:
    return dict(_leaves(keys, prefix))


def _leaves(keys: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in keys.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def changed(base: Keys, parameters: Parameters) -> Keys:
    """`base` with these parameters in place of its own, validated."""
    keys = base.model_dump()
    for name, value in parameters.items():
        *parents, leaf = name.split(".")
        block = keys
        for parent in parents:
            if not isinstance(block.get(parent), dict):
                block[parent] = {}
            block = block[parent]
        block[leaf] = value
    return type(base).model_validate(keys)


def is_axis(scenario: type[Keys], name: str, value: Any) -> bool:
    """Whether `value` lists several values, and is not one value of a parameter like `days`."""
    if not isinstance(value, list | tuple):
        return False
    kind: Any = scenario
    for part in name.split("."):
        if part not in getattr(kind, "model_fields", {}):
            return False
        kind = kind.model_fields[part].annotation
    try:
        TypeAdapter(kind).validate_python(value)
    except ValidationError:
        return bool(value)
    return False


def described(parameters: Parameters) -> str:
    return ", ".join(f"{name} = {as_text(value)}" for name, value in parameters.items())


def as_text(value: object) -> str:
    """As a study file would give it."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(as_text, value))}]"
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() else f"{value:.6g}"
    return value if isinstance(value, str) else json.dumps(value)
