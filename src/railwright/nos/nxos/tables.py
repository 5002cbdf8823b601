"""The `TABLE_x` and `ROW_x` nesting of NX-OS's JSON."""

from collections.abc import Iterator
from typing import Any

from railwright.model.observations.documents import inside, objects


def table_rows(value: object, *tables: str) -> Iterator[dict[str, Any]]:
    """The rows of the last of `tables`, within the rows of those before it."""
    for holder in objects(value):
        if not tables:
            yield holder
            continue
        for table in objects(holder.get(f"TABLE_{tables[0]}")):
            yield from table_rows(inside(table, f"ROW_{tables[0]}"), *tables[1:])
