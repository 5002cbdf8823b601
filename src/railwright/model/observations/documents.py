"""Looking into a JSON document of any shape. What is not of the expected kind is empty."""

from collections.abc import Iterator
from typing import Any


def inside(value: object, *keys: str) -> Any:
    """What lies under those keys, or nothing."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def section(value: object, *keys: str) -> dict[str, Any]:
    """The object under those keys, or an empty one."""
    found = inside(value, *keys)
    return found if isinstance(found, dict) else {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def objects(value: object) -> list[dict[str, Any]]:
    """Many programs write a list of one as that one alone."""
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]


def members(value: object) -> list[tuple[str, dict[str, Any]]]:
    return [(key, one) for key, one in value.items() if isinstance(one, dict)] if isinstance(value, dict) else []


def nxos_rows(value: object, *tables: str) -> Iterator[dict[str, Any]]:
    """The rows of the last table, within those of the ones before."""
    for holder in objects(value):
        if not tables:
            yield holder
            continue
        for table in objects(holder.get(f"TABLE_{tables[0]}")):
            yield from nxos_rows(inside(table, f"ROW_{tables[0]}"), *tables[1:])
