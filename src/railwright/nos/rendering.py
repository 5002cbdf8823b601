"""The Jinja environment of every configuration.

Nothing is escaped, since no two of these formats escape alike. Names are checked where they are read (host names, port
names, addresses), and free text goes through `words`.
"""

import re
from collections.abc import Sequence
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, Template, nodes
from jinja2.compiler import CodeGenerator, Frame

from railwright.intent import switch


def words(text: str) -> str:
    """Free text, with nothing left that could end a comment or a quotation in any format."""
    return re.sub(r"[^A-Za-z0-9.,:()/+-]+", " ", text).strip()


def in_fours(digits: str, separator: str) -> str:
    return separator.join(digits[start : start + 4] for start in range(0, len(digits), 4))


class _Quick(CodeGenerator):
    """Halves the time of a large build, whose templates run for a million ports."""

    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        """Python's own, where Jinja would call a function that also tries `[]`."""
        self.write("(")
        self.visit(node.node, frame)
        self.write(f").{node.attr}")

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        self.visit(self._formatted(node.nodes, node.lineno), frame)

    def visit_Output(self, node: nodes.Output, frame: Frame) -> None:
        """One piece for each run of text and values, where Jinja would yield them singly."""
        super().visit_Output(nodes.Output([self._formatted(node.nodes, node.lineno)], lineno=node.lineno), frame)

    def _formatted(self, parts: Sequence[nodes.Expr], line: int) -> nodes.Node:
        pieces = (part.data.replace("%", "%%") if isinstance(part, nodes.TemplateData) else "%s" for part in parts)
        values = [part for part in parts if not isinstance(part, nodes.TemplateData)]
        whole = nodes.Mod(nodes.Const("".join(pieces)), nodes.Tuple(values, "load"))
        return whole.set_lineno(line).set_environment(self.environment)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader("railwright", folder) for folder in ("nos", "outputs/configs", "lab/twin")]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
        optimized=False,  # Looking for constants to fold takes longer than it saves.
    )
    environment.code_generator_class = _Quick
    environment.filters |= {
        "words": words,
        "keyed": lambda items: "{" + ", ".join([f'"{item}": {{}}' for item in items]) + "}",
        "ip": lambda address: address.partition("/")[0],
        "dotted": lambda mac: in_fours(mac.replace(":", ""), "."),
    }
    environment.globals |= {name: getattr(switch, name) for name in ("KEEPALIVE_S", "HOLD_S", "ANYCAST_MAC")}
    return environment


@cache
def _template(name: str) -> Template:
    template = _environment().get_template(f"{name}.j2")
    template.globals = dict(template.globals)  # Each rendering copies them, and a ChainMap is slow to copy.
    return template


def render(name: str, **values: object) -> str:
    return _template(name).render(values)
