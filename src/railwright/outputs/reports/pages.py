"""The HTML templates. Every value is escaped, except drawings, which escape their own text."""

import re
from functools import cache

import polars as pl
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from railwright.core.text import number


@cache
def environment(*packages: str) -> Environment:
    """The Jinja environment for the report's templates and those of these packages."""
    pages = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "railwright.outputs.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        optimized=False,  # Looking for constants to fold takes longer than it saves.
    )
    pages.filters |= {"cell": _cell, "with_code": _with_code}
    return pages


def _cell(value: object, heading: str, kind: pl.DataType) -> str:
    if value is None:
        return ""
    return number(float(str(value)), 4) if kind.is_numeric() and heading != "VLAN" else str(value)


def _with_code(message: object) -> Markup:
    """Sets the keys and commands that a message has between backticks as code."""
    # Given Markup, `re.sub` would escape the tags too.
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


def page(template: str, **values: object) -> str:
    return environment().get_template(template).render(**values)
