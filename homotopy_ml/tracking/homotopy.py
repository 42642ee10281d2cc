"""A homotopy compiled for the tracking kernel."""

from collections.abc import Sequence

from homotopy_ml.algebra.derivatives import SparseRow, build_jacobian
from homotopy_ml.algebra.expression import Expr
from homotopy_ml.algebra.tape import compile_tape
from homotopy_ml.tracking.state import Layout


class Homotopy:
    """A square system H(x, t) with real t, compiled with H_x and H_t. Each path has its own values of `parameters`.

    `jacobian_rows` is H_x, and is derived from `equations` by default. `operation_count` estimates the arithmetic
    operations of one step.

    The tracker measures errors relative to each coordinate, so it cannot track a coordinate that is exactly zero.
    Precision levels of at least `weight_floor_bits` bits (by default, double-double and above) bound every error
    weight from below, and so do not resolve smaller coordinates. If `may_be_zero`, a coordinate can be zero along a
    whole path, and the weights are bounded relative to the largest coordinate at every level.
    """

    def __init__(
        self,
        equations: Sequence[Expr],
        unknowns: Sequence[Expr],
        time: Expr,
        parameters: Sequence[Expr] = (),
        jacobian_rows: Sequence[SparseRow] | None = None,
        weight_floor_bits: float = 105,
        may_be_zero: bool = False,
    ) -> None:
        self.weight_floor_bits = weight_floor_bits
        self.may_be_zero = may_be_zero
        n = len(unknowns)
        zero = time.graph.zero
        jacobian_rows = jacobian_rows or build_jacobian(equations, unknowns)
        time_derivatives = [row.get(0, zero) for row in build_jacobian(equations, [time])]
        jacobian_entries = [row.get(j, zero) for row in jacobian_rows for j in range(n)]
        self.tape = compile_tape([parameters, [time], unknowns], equations, jacobian_entries, time_derivatives)
        self.layout = Layout(
            n=n,
            parameter_count=len(parameters),
            point_offset=self.tape.output_count + len(parameters) + 1,
            history_offset=self.tape.slot_count,
        )
        # Two evaluations of the tape, the LU factorizations, and a constant for the step control.
        self.operation_count = 2 * len(self.tape.code) + n**3 + 100
