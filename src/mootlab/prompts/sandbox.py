"""Where a study's own templates are rendered. A study may come from anyone, so they get no Python and bounded work."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sized
from typing import Any

from jinja2 import TemplateError, nodes, pass_context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

LARGEST_NUMBER = 10_000_000
CHARACTERS, STEP = 50_000_000, 500  # one prompt's allowance, and what a loop's turn or a call takes from it
TOO_MUCH = f"it takes more than {CHARACTERS // STEP:,} steps or {CHARACTERS:,} characters"


class Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset(["*", "**", "+", "%"])

    def __init__(self, untrusted: Collection[str], **options: Any) -> None:
        super().__init__(**options)
        self.left, self._untrusted = CHARACTERS, untrusted
        # Jinja runs other filters on constants while it compiles.
        self.filters["charged"] = pass_context(lambda _, value, steps=0: self._charged(value, steps))
        self.filters["stepwise"] = pass_context(lambda _, values: self._stepwise(values))

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "**" and (abs(right) > 64 or abs(left) > LARGEST_NUMBER):
            raise TemplateError(TOO_MUCH)
        if operator == "*" and _size(left, abs) * _size(right, abs) > CHARACTERS:
            raise TemplateError(TOO_MUCH)
        return self._charged(super().call_binop(context, operator, left, right))

    def _parse(self, source: str, name: str | None, filename: str | None) -> nodes.Template:
        tree = super()._parse(source, name, filename)
        return _Metered().visit(tree).set_environment(self) if name in self._untrusted else tree

    def _charged(self, value: Any, steps: int = 0) -> Any:
        self.left -= steps * STEP + _size(value, lambda _: 0)
        if self.left < 0:
            raise TemplateError(TOO_MUCH)
        return value

    def _stepwise(self, values: Iterable[Any]) -> Iterator[Any]:
        return (self._charged(value, steps=1) for value in values)


def _size(value: Any, of_a_number: Callable[[Any], float]) -> Any:
    return len(value) if isinstance(value, Sized) else of_a_number(value) if isinstance(value, int | float) else 0


class _Metered(NodeTransformer):
    """Charges for each turn of a loop, and for all that can make or write a long text."""

    def generic_visit(self, node: Any, *arguments: Any, **options: Any) -> Any:
        node = super().generic_visit(node, *arguments, **options)
        if isinstance(node, nodes.Const) and isinstance(node.value, int) and node.value > LARGEST_NUMBER:
            raise TemplateError(f"it has a number above {LARGEST_NUMBER:,}")
        if isinstance(node, nodes.For):
            node.iter = _through("stepwise", node.iter)
        elif isinstance(node, nodes.Output):
            node.nodes = [_through("charged", part) for part in node.nodes]
        elif isinstance(node, nodes.Macro | nodes.Template):
            node.body.insert(0, nodes.ExprStmt(_through("charged", nodes.Const(None), nodes.Const(1))))
        elif isinstance(node, nodes.Assign):
            node.node = _through("charged", node.node)
        return node


def _through(name: str, value: Any, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(value, name, list(arguments), [], None, None, lineno=value.lineno or 1)
