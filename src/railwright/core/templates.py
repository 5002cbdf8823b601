"""Name templates such as `{rack}-c{number:02}`. They allow fields and zero padding, but no other Python formatting."""

import re
from collections.abc import Sequence

from railwright.core.text import quoted, suggest

FIELD = re.compile(r"\{([^{}:]*)(?::([^{}]*))?\}")


def checked_template(text: str, fields: Sequence[str]) -> str:
    for name, padding in FIELD.findall(text):
        if name not in fields:
            raise ValueError(f"{quoted(name)} is not a field here. {suggest(name, fields)}")
        if not re.fullmatch(r"(0[1-9])?", padding):
            raise ValueError(f"{quoted(padding)} is not a padding. Write it like {{{name}:02}}.")
    if set("{}") & set(FIELD.sub("", text)):
        raise ValueError(f"{quoted(text)} has an unmatched brace. Write fields like {{{fields[0]}}}.")
    return text
