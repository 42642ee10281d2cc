"""The tape interpreter. A new model needs no compilation, and all lanes share the cost of each opcode dispatch."""

from typing import Any

from homotopy_ml.algebra.tape import (
    ADD,
    ADD_PRODUCT,
    INVERT,
    MULTIPLY,
    OPCODE_COLUMN,
    RUN_LENGTH_COLUMN,
    SUBTRACT,
    SUBTRACT_PRODUCT,
    Tape,
)
from homotopy_ml.arithmetic.jit.compiler import Kernel
from homotopy_ml.arithmetic.precision import PrecisionLevel
from homotopy_ml.arithmetic.primitives import add_product, extract_lane, insert_lane, invert, jitable, subtract_product
from homotopy_ml.array_types import NumericArray


@jitable
def run_tape(code: Any, start: int, stop: int, memory: Any) -> None:
    """Execute the instructions `code[start:stop]` on `memory`, with one dispatch per run of equal opcodes.

    Column 1 of a row is its destination slot, and columns 2 to 4 are its operand slots.
    """
    while start < stop:
        opcode = code[start][OPCODE_COLUMN]
        rows = code[start : start + code[start][RUN_LENGTH_COLUMN]]
        start += len(rows)
        if opcode == ADD_PRODUCT:
            for row in rows:
                memory[row[1]] = add_product(memory[row[2]], memory[row[3]], memory[row[4]])
        elif opcode == MULTIPLY:
            for row in rows:
                memory[row[1]] = memory[row[2]] * memory[row[3]]
        elif opcode == SUBTRACT_PRODUCT:
            for row in rows:
                memory[row[1]] = subtract_product(memory[row[2]], memory[row[3]], memory[row[4]])
        elif opcode == ADD:
            for row in rows:
                memory[row[1]] = memory[row[2]] + memory[row[3]]
        elif opcode == SUBTRACT:
            for row in rows:
                memory[row[1]] = memory[row[2]] - memory[row[3]]
        elif opcode == INVERT:
            for row in rows:
                memory[row[1]] = invert(memory[row[2]])
        else:  # COPY
            for row in rows:
                memory[row[1]] = memory[row[2]]


@jitable
def load_row(memory: Any, first_slot: int, lane: int, packed_array: Any, row: int, row_length: int) -> None:
    """Copy one `row` of `packed_array` into one `lane` of the slots from `first_slot`."""
    for k in range(row_length):
        insert_lane(memory, first_slot + k, lane, packed_array[row * row_length + k])


@jitable
def store_row(memory: Any, first_slot: int, lane: int, packed_array: Any, row: int, row_length: int) -> None:
    """Copy one `lane` of the slots from `first_slot` into one `row` of `packed_array`."""
    for k in range(row_length):
        extract_lane(packed_array, row * row_length + k, memory[first_slot + k], lane)


@Kernel
def _evaluate_rows(
    code: Any,
    memory: Any,
    lane_count: int,
    row_count: int,
    points: Any,
    point_slot: int,
    coordinate_count: int,
    outputs: Any,
    output_count: int,
) -> None:
    for first_row in range(0, row_count, lane_count):
        active_lane_count = min(lane_count, row_count - first_row)
        for lane in range(active_lane_count):
            load_row(memory, point_slot, lane, points, first_row + lane, coordinate_count)
        run_tape(code, 0, len(code), memory)
        for lane in range(active_lane_count):
            store_row(memory, 0, lane, outputs, first_row + lane, output_count)


def evaluate_tape(
    tape: Tape, level: PrecisionLevel, points: NumericArray, shared_inputs: NumericArray | None = None
) -> NumericArray:
    """Return the outputs of `tape` for each row of `points`. All arrays are in the number format of `level`.

    `shared_inputs` holds the leading inputs, which are the same for all rows, and `points` holds the remaining ones.
    """
    row_count, coordinate_count = points.shape[:2]
    outputs = level.allocate_array(row_count, tape.output_count)
    memory = level.allocate_memory(tape, shared_inputs=shared_inputs)
    point_slot = tape.first_constant_slot - coordinate_count
    level.get_kernel(_evaluate_rows)(
        level.get_code(tape),
        memory,
        level.lane_count,
        row_count,
        level.as_packed(points),
        point_slot,
        coordinate_count,
        level.as_packed(outputs),
        tape.output_count,
    )
    return outputs


def evaluate_to_doubles(tape: Tape, level: PrecisionLevel, points: NumericArray) -> NumericArray:
    """Evaluate `tape` at `level` for the expansions `points`. Return complex doubles of shape (points, outputs)."""
    return level.to_expansions(evaluate_tape(tape, level, level.from_expansions(points)))[..., 0]
