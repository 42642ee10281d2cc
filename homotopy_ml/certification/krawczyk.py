"""Krawczyk's test (Krawczyk 1969), with one source for balls in SIMD lanes and for Arb.

Let Y be any matrix, and X a product of discs of radii r about x. If, in every row,

    |Y F(x)| + |I - Y F'(X)| r  <  r

then y - Y F(y) contracts X into itself, so X contains exactly one zero of F, and F' is nonsingular on X.

The slots of `memory` start with the outputs of the tape: F, the rows of F', the guards, and further values. The n by 2n
work matrix at `work_slot` holds Y in its right half. `reals` holds the n bounds |Y F(x)| and then the n radii r.
"""

from typing import Any

from homotopy_ml.arithmetic.balls import bound_modulus, get_midpoint, replace_radius
from homotopy_ml.arithmetic.elimination import solve_augmented
from homotopy_ml.arithmetic.interpreter import load_row, run_tape, store_row
from homotopy_ml.arithmetic.jit.compiler import Kernel
from homotopy_ml.arithmetic.primitives import abs1, cast_like, invert, jitable, maximum, sqrt, to_bitmask

_INFINITY = float("inf")
# A radius is at least this multiple of the Newton step, which leaves 7/8 of it for the term |I - Y F'(X)| r.
_RADIUS_INFLATION = 8.0
# Covers the rounding errors in the sum on the left of the inequality.
_ROUNDING_MARGIN = 1.001
# The bitmask in which the bits of all lanes are set.
_ALL_LANES = -1


@jitable
def _invert_jacobian(memory: Any, reals: Any, n: int, point_slot: int, work_slot: int, roundoff: Any) -> None:
    """Store an approximate inverse of the centre of F'(x) in the right half of the work matrix."""
    zero = abs1(memory[point_slot]) * 0.0
    for i in range(n):
        reals[i] = abs1(memory[point_slot + i]) + roundoff  # the scale of unknown i, for pivoting
        row_slot = work_slot + 2 * n * i
        for j in range(n):
            memory[row_slot + j] = replace_radius(memory[n + n * i + j], zero)
            memory[row_slot + n + j] = cast_like(memory[point_slot], 1.0 if i == j else 0.0)
    solve_augmented(memory, work_slot, n, 2 * n, 2 * n, reals, 0, n)


@jitable
def _inflate_point(memory: Any, reals: Any, n: int, point_slot: int, work_slot: int, roundoff: Any) -> None:
    """Replace the point x by the discs X, make Y exact, and store |Y F(x)| and the radii in `reals`."""
    zero = abs1(memory[point_slot]) * 0.0
    max_relative_step = zero + roundoff
    for i in range(n):
        row_slot = work_slot + 2 * n * i + n
        newton_step = cast_like(memory[point_slot], 0.0)
        for j in range(n):
            memory[row_slot + j] = replace_radius(memory[row_slot + j], zero)
            newton_step = newton_step + memory[row_slot + j] * memory[j]
        reals[i] = bound_modulus(newton_step)
        relative_step = get_midpoint(reals[i] * invert(abs1(memory[point_slot + i]) + 1.0))
        max_relative_step = maximum(max_relative_step, relative_step)
    # Even the radius of a coordinate that is zero must exceed the squares of the other radii.
    min_radius = max_relative_step * sqrt(max_relative_step)
    for i in range(n):
        rounding_error = (abs1(memory[point_slot + i]) + roundoff) * roundoff
        reals[n + i] = get_midpoint(reals[i] * _RADIUS_INFLATION + rounding_error + min_radius)
        memory[point_slot + i] = replace_radius(memory[point_slot + i], reals[n + i])


@jitable
def _is_row_contracting(memory: Any, reals: Any, n: int, work_slot: int, i: int) -> Any:
    """Return whether row i satisfies Krawczyk's inequality."""
    bound = reals[i]
    for j in range(n):
        entry = cast_like(memory[0], 1.0 if i == j else 0.0)
        for k in range(n):
            entry = entry - memory[work_slot + 2 * n * i + n + k] * memory[n + n * k + j]
        bound = bound + bound_modulus(entry) * reals[n + j]
    return bound * _ROUNDING_MARGIN < reals[n + i]


@Kernel
def run_krawczyk_test(
    code: Any,
    memory: Any,
    reals: Any,
    lane_count: int,
    layout: tuple[int, int, int, int, int],
    roundoff: Any,
    points: Any,
    values: Any,
    proved: Any,
) -> None:
    """Replace each row of `points` by its discs X, and write the tape's further outputs on X to that row of `values`.

    `proved` is set where the test succeeds and all guards exclude zero on X.
    """
    n, guard_count, value_count, point_slot, work_slot = layout
    guard_slot = n + n * n
    value_slot = guard_slot + guard_count
    for first_row in range(0, len(proved), lane_count):
        active_lane_count = min(lane_count, len(proved) - first_row)
        for lane in range(active_lane_count):
            load_row(memory, point_slot, lane, points, first_row + lane, n)
        run_tape(code, 0, len(code), memory)
        _invert_jacobian(memory, reals, n, point_slot, work_slot, roundoff)
        _inflate_point(memory, reals, n, point_slot, work_slot, roundoff)
        run_tape(code, 0, len(code), memory)
        proved_lanes = _ALL_LANES
        for i in range(n):
            proved_lanes &= to_bitmask(_is_row_contracting(memory, reals, n, work_slot, i))
        for slot in range(guard_slot, value_slot):
            proved_lanes &= to_bitmask(bound_modulus(invert(memory[slot])) < _INFINITY)
        for lane in range(active_lane_count):
            proved[first_row + lane] = (proved_lanes >> lane) & 1
            store_row(memory, point_slot, lane, points, first_row + lane, n)
            store_row(memory, value_slot, lane, values, first_row + lane, value_count)
