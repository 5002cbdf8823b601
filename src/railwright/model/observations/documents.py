"""Safe lookups in a JSON document of any shape. A value that is not of the expected kind counts as empty."""

from collections.abc import Iterator
from typing import Any


def inside(value: object, *keys: str) -> Any:
    """The value under these nested keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def section(value: object, *keys: str) -> dict[str, Any]:
    """The object under these nested keys, or an empty one."""
    nested = inside(value, *keys)
    return nested if isinstance(nested, dict) else {}


def items(value: object) -> list[Any]:
    """The value if it is a list, and otherwise an empty list."""
    return value if isinstance(value, list) else []


def objects(value: object) -> list[dict[str, Any]]:
    """The objects in a list. Many programs write a list of one object as that object alone."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def members(value: object) -> list[tuple[str, dict[str, Any]]]:
    """The members of an object that are objects themselves, with their keys."""
    return [(key, member) for key, member in section(value).items() if isinstance(member, dict)]


def nxos_rows(value: object, *tables: str) -> Iterator[dict[str, Any]]:
    """The rows of nested `TABLE_name` and `ROW_name` objects. The tables are named from the outermost inward."""
    for holder in objects(value):
        if not tables:
            yield holder
            continue
        for table in objects(holder.get(f"TABLE_{tables[0]}")):
            yield from nxos_rows(inside(table, f"ROW_{tables[0]}"), *tables[1:])
