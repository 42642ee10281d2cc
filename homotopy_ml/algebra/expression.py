"""Exact expressions as a hash-consed directed acyclic graph. No operation in this module expands a product.

Equal subexpressions are the same object, so `is` compares them. A rational factor is always the left operand of the
outermost product, which lets signs cancel and coefficients merge.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any

from homotopy_ml.errors import InputError

# The values of `Expr.op`.
RATIONAL, COMPLEX, SYMBOL, ADD, SUB, MUL, POW, LOG = range(8)

# Limits that reject input such as t^9^9^9 before it exhausts time or memory.
MAX_EXPONENT = 100_000
MAX_CONSTANT_BITS = 100_000

Rational = int | Fraction


class Expr:
    """A node of an expression graph.

    `value` is the number or name of a leaf, or the exponent of a power. `index` counts the nodes of `graph` in the
    order of their creation, so operands have lower indices than the nodes that use them.
    """

    __slots__ = ("_coefficient_and_cofactor", "graph", "index", "op", "operands", "value")

    def __init__(self, graph: Graph, op: int, operands: tuple[Expr, ...], value: Any) -> None:
        self.graph = graph
        self.op = op
        self.operands = operands
        self.value = value
        self.index = len(graph.nodes)
        self._coefficient_and_cofactor: tuple[Rational, Expr] = (1, self)
        if op == RATIONAL and self.index > 0:  # node 0 is `graph.one`, which is its own cofactor
            self._coefficient_and_cofactor = (value, graph.one)
        elif op == MUL and operands[0].op == RATIONAL:
            self._coefficient_and_cofactor = (operands[0].value, operands[1])

    def split_coefficient(self) -> tuple[Rational, Expr]:
        """Return the rational coefficient and the cofactor, whose product is this expression."""
        return self._coefficient_and_cofactor

    def scale_by(self, factor: Rational) -> Expr:
        """Return this expression times the rational `factor`, merged into its coefficient."""
        if factor == 1:
            return self
        graph = self.graph
        coefficient, cofactor = self._coefficient_and_cofactor
        coefficient *= factor
        if coefficient == 1:
            return cofactor
        if coefficient == 0 or cofactor is graph.one:
            return graph.make_number(coefficient)
        return graph.intern_node(MUL, (graph.make_number(coefficient), cofactor))

    def __add__(self, other: Expr) -> Expr:
        graph = self.graph
        if self is graph.zero:
            return other
        if other is graph.zero:
            return self
        left_coefficient, left_cofactor = self._coefficient_and_cofactor
        right_coefficient, right_cofactor = other._coefficient_and_cofactor
        if left_cofactor is right_cofactor:
            return left_cofactor.scale_by(left_coefficient + right_coefficient)
        if left_coefficient < 0 and right_coefficient < 0:
            return -(-self + -other)
        if right_coefficient < 0:
            return graph.intern_node(SUB, (self, -other))
        if left_coefficient < 0:
            return graph.intern_node(SUB, (other, -self))
        return graph.intern_node(ADD, (self, other) if self.index < other.index else (other, self))

    def __neg__(self) -> Expr:
        return self.scale_by(-1)

    def __sub__(self, other: Expr) -> Expr:
        return self + -other

    def __mul__(self, other: Expr) -> Expr:
        if self.op == RATIONAL:
            return other.scale_by(self.value)
        if other.op == RATIONAL:
            return self.scale_by(other.value)
        left_coefficient, left = self._coefficient_and_cofactor
        right_coefficient, right = other._coefficient_and_cofactor
        if left is right:
            product = left**2
        else:
            product = self.graph.intern_node(MUL, (left, right) if left.index < right.index else (right, left))
        if left is self and right is other:
            return product
        return product.scale_by(left_coefficient * right_coefficient)

    def __truediv__(self, other: Expr) -> Expr:
        return self * other**-1

    def __pow__(self, exponent: int) -> Expr:
        graph = self.graph
        if exponent == 0:
            return graph.one
        if exponent == 1:
            return self
        coefficient, base = self.split_coefficient()
        if abs(exponent) > MAX_EXPONENT:
            raise InputError(f"an exponent is over the limit of {MAX_EXPONENT:,}")
        if coefficient != 1:
            if coefficient == 0 and exponent < 0:
                raise InputError("division by zero")
            _check_bit_count((compute_height(coefficient).bit_length() - 1) * abs(exponent))
            coefficient = Fraction(coefficient) ** exponent
        if base.op == POW:
            base = base.operands[0] ** (base.value * exponent)
        elif base is not graph.one:
            base = graph.intern_node(POW, (base,), exponent)
        return base.scale_by(coefficient)

    def log(self) -> Expr:
        return self.graph.intern_node(LOG, (self,))


class Graph:
    """The hash-consing table of a set of expressions. Each computation builds its expressions in a separate graph."""

    def __init__(self) -> None:
        self.nodes: dict[tuple, Expr] = {}
        # For some nodes, a function that returns the partial derivatives with respect to distant descendants.
        # Differentiation uses these instead of the chain rule through the operands, which would cost more.
        self.custom_derivative_rules: dict[Expr, Callable[[], dict[Expr, Expr]]] = {}
        self._integer_nodes: dict[int, Expr] = {}
        self.one = self.make_number(1)
        self.zero = self.make_number(0)

    def intern_node(self, op: int, operands: tuple[Expr, ...] = (), value: Any = None) -> Expr:
        """Return the unique node with these fields, and create it if it does not exist. Nothing is simplified."""
        key = (op, operands, value)
        node = self.nodes.get(key)
        if node is None:
            node = self.nodes[key] = Expr(self, op, operands, value)
        return node

    def copy_leaf(self, leaf: Expr) -> Expr:
        """Return the node of this graph that equals `leaf`, a constant or symbol of any graph."""
        return self.intern_node(leaf.op, (), leaf.value)

    def make_number(self, value: Rational) -> Expr:
        """Return the rational constant `value`."""
        if type(value) is int and value in self._integer_nodes:
            return self._integer_nodes[value]
        _check_bit_count(compute_height(value).bit_length())
        if value.denominator != 1:
            return self.intern_node(RATIONAL, (), value)
        return self._integer_nodes.setdefault(value.numerator, self.intern_node(RATIONAL, (), value.numerator))

    def make_complex(self, value: complex) -> Expr:
        """Return the constant that is exactly this pair of doubles, such as the imaginary unit or a random number."""
        return self.intern_node(COMPLEX, (), complex(value))

    def make_symbol(self, name: str) -> Expr:
        return self.intern_node(SYMBOL, (), name)

    def make_internal_symbols(self, role: str, count: int) -> list[Expr]:
        """Return `count` internal symbols. Their names contain `#`, so they differ from all user-defined names."""
        return [self.make_symbol(f"{role}#{k}") for k in range(count)]

    def make_sum(self, terms: Iterable[Expr]) -> Expr:
        return sum(terms, self.zero)

    def make_product(self, powers: Mapping[Expr, int]) -> Expr:
        """Return the product of base^exponent over the items of `powers`."""
        result = self.one
        for base, exponent in powers.items():
            result = result * base**exponent
        return result

    def make_linear_combination(self, coefficients: Iterable[Any], terms: Iterable[Expr]) -> Expr:
        """Return the linear combination of `terms` with floating-point `coefficients`, which are taken as exact."""
        return self.make_sum(self.make_complex(coefficient) * term for coefficient, term in zip(coefficients, terms))


def compute_height(value: Rational) -> int:
    """Return the height max(|p|, q) of the rational number p/q in lowest terms."""
    return max(abs(value.numerator), value.denominator)


def _check_bit_count(bit_count: int) -> None:
    if bit_count > MAX_CONSTANT_BITS:
        raise InputError(f"a number is over the limit of {MAX_CONSTANT_BITS:,} bits")


def traverse_postorder(roots: Iterable[Expr], stop: Iterable[Expr] = ()) -> list[Expr]:
    """Return each node that is reachable from `roots` once, operands first.

    The traversal neither includes nor passes through the nodes in `stop`.
    """
    postorder = []
    visited = set(stop)
    for root in roots:
        stack = [] if root in visited else [root]
        while stack:
            node = stack[-1]
            for operand in node.operands:
                if operand not in visited:
                    stack.append(operand)
                    break
            else:
                visited.add(node)
                postorder.append(stack.pop())
    return postorder


def evaluate_in_ring(
    roots: Sequence[Expr], evaluate_leaf: Callable[[Expr], Any], assignments: Mapping[Expr, Any] | None = None
) -> list[Any]:
    """Evaluate `roots` in any ring whose elements implement +, -, * and **, and `log()` if a logarithm occurs.

    Nodes in `assignments` take the assigned value, and the other leaves take the value of `evaluate_leaf`.
    """
    values = dict(assignments or {})
    for node in traverse_postorder(roots, values):
        op = node.op
        if not node.operands:
            values[node] = evaluate_leaf(node)
            continue
        left = values[node.operands[0]]
        right = values[node.operands[-1]]
        if op == MUL:
            values[node] = left * right
        elif op == ADD:
            values[node] = left + right
        elif op == SUB:
            values[node] = left - right
        elif op == POW:
            values[node] = left**node.value
        else:
            values[node] = left.log()
    return [values[root] for root in roots]


def substitute_expressions(roots: Sequence[Expr], replacements: Mapping[Expr, Expr]) -> list[Expr]:
    """Return `roots` with each key of `replacements`, which need not be a leaf, replaced by its value."""
    return evaluate_in_ring(roots, lambda leaf: leaf, replacements)


def copy_into_graph(graph: Graph, roots: Sequence[Expr]) -> list[Expr]:
    return evaluate_in_ring(roots, graph.copy_leaf)


def find_symbols(roots: Iterable[Expr]) -> list[Expr]:
    return [node for node in traverse_postorder(roots) if node.op == SYMBOL]


def find_dependents(postorder: Iterable[Expr], sources: Iterable[Expr]) -> set[Expr]:
    """Return `sources` and the nodes of `postorder` that depend on any of them."""
    dependents = set(sources)
    for node in postorder:
        if not dependents.isdisjoint(node.operands):
            dependents.add(node)
    return dependents


def is_negative_power(node: Expr) -> bool:
    return node.op == POW and node.value < 0


def find_denominators(roots: Iterable[Expr]) -> list[Expr]:
    """Return the distinct bases of negative powers and arguments of logarithms in `roots`."""
    nodes_with_poles = (node for node in traverse_postorder(roots) if node.op == LOG or is_negative_power(node))
    return list(dict.fromkeys(node.operands[0] for node in nodes_with_poles))
