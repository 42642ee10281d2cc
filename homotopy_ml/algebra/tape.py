"""Compile expressions to a tape: a straight-line program whose instructions operate on numbered slots."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate

import numpy as np

from homotopy_ml.algebra import expression as nodes
from homotopy_ml.algebra.expression import Expr, Rational, traverse_postorder
from homotopy_ml.array_types import IndexArray, IntegerArray

# The opcodes, with their results for the operands a, b and c.
ADD_PRODUCT = 0  # a b + c
SUBTRACT_PRODUCT = 1  # c - a b
MULTIPLY = 2  # a b
ADD = 3  # a + b
SUBTRACT = 4  # a - b
INVERT = 5  # 1 / a
COPY = 6  # a
_ARITHMETIC_OPCODE_COUNT = 6  # all but COPY
_OPCODE_BY_NODE_TYPE = {nodes.MUL: MULTIPLY, nodes.ADD: ADD, nodes.SUB: SUBTRACT}

# Columns of `Tape.code`. The destination slot and three operand slots lie between them.
OPCODE_COLUMN = 0
RUN_LENGTH_COLUMN = 5

# Reordering more instructions than this at once would keep too many values live for the processor's cache.
_SCHEDULING_BLOCK_SIZE = 2_048

# The real and the imaginary part.
ExactComplex = tuple[Rational, Rational]
# The opcode and the operands that compute each node, in topological order.
_Instructions = dict[Expr, tuple[int, tuple[Expr, ...]]]
# An opcode, a destination slot and three operand slots.
_Row = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Tape:
    """A straight-line program. Its slots hold the outputs, the inputs, the constants and temporaries, in that order.

    A row of `code` holds an opcode, a destination slot, three operand slots and a run length: the number of consecutive
    rows of its stage, from this one on, that have its opcode.

    Stage k is `code[stage_offsets[k]:stage_offsets[k + 1]]`. Stage 0 depends only on constants. Stage k + 1 also
    depends on input group k, so after a change to that group it and all later stages must run again. Each group of
    deferred outputs has one further stage.
    """

    code: IntegerArray
    stage_offsets: IndexArray
    constants: tuple[ExactComplex, ...]
    output_count: int
    input_count: int
    slot_count: int

    @property
    def first_constant_slot(self) -> int:
        """The slot that follows the last input."""
        return self.output_count + self.input_count


def compile_tape(
    input_groups: Sequence[Sequence[Expr]], outputs: Sequence[Expr], *deferred_output_groups: Sequence[Expr]
) -> Tape:
    """Return a tape that computes `outputs` and then each of `deferred_output_groups`.

    `input_groups` lists the input symbols, starting with the group that changes least often. Each deferred group of
    outputs is needed less often than the groups before it.
    """
    first_output_stage = len(input_groups)
    output_groups = [outputs, *deferred_output_groups]
    all_outputs = [output for group in output_groups for output in group]
    output_stages = [stage for stage, group in enumerate(output_groups, first_output_stage) for _ in group]
    inputs = [symbol for group in input_groups for symbol in group]
    sorted_nodes = traverse_postorder(all_outputs)
    constants = [node for node in sorted_nodes if node.op in (nodes.RATIONAL, nodes.COMPLEX)]

    instructions = _select_instructions(sorted_nodes)
    _fuse_products(instructions, all_outputs)
    required_stages = _find_required_stages(all_outputs, output_stages, instructions)
    stage_by_node = _assign_stages(instructions, input_groups, constants, required_stages)
    stages: list[list[Expr]] = [[] for _ in range(first_output_stage + len(output_groups))]
    for node in instructions:
        stages[stage_by_node[node]].append(node)
    stages = [_schedule_stage(stage, instructions) for stage in stages]

    slot_by_node = {node: slot for slot, node in enumerate(inputs + constants, len(all_outputs))}
    # The caller may overwrite outputs, so only an output's own stage writes directly to its slot.
    output_slots = {node: slot for slot, node in enumerate(all_outputs) if stage_by_node[node] == output_stages[slot]}
    rows_by_stage, slot_count = _allocate_slots(
        stages, instructions, slot_by_node, output_slots, all_outputs, first_output_stage
    )
    for slot, node in enumerate(all_outputs):
        source_slot = slot_by_node[node]
        if source_slot != slot:
            rows_by_stage[output_stages[slot]].append((COPY, slot, source_slot, source_slot, source_slot))
    return Tape(
        code=np.concatenate([_append_run_lengths(rows) for rows in rows_by_stage]),
        stage_offsets=np.array([0, *accumulate(map(len, rows_by_stage))], np.int64),
        constants=tuple(_get_exact_value(node) for node in constants),
        output_count=len(all_outputs),
        input_count=len(inputs),
        slot_count=slot_count,
    )


def _get_exact_value(constant: Expr) -> ExactComplex:
    if constant.op == nodes.RATIONAL:
        return constant.value, 0
    return Fraction(constant.value.real), Fraction(constant.value.imag)


def _select_instructions(sorted_nodes: Sequence[Expr]) -> _Instructions:
    """Return one instruction per interior node. Powers use repeated squaring, shared among all powers of a base."""
    instructions: _Instructions = {}

    def emit_power(base: Expr, exponent: int) -> Expr:
        node = base**exponent
        if exponent == -1:
            instructions.setdefault(node, (INVERT, (base,)))
        elif exponent != 1 and node not in instructions:
            half_exponent = int(exponent / 2)
            factors = (emit_power(base, half_exponent), emit_power(base, exponent - half_exponent))
            instructions[node] = (MULTIPLY, factors)
        return node

    for node in sorted_nodes:
        if node.op == nodes.POW:
            emit_power(node.operands[0], node.value)
        elif node.operands:
            instructions[node] = (_OPCODE_BY_NODE_TYPE[node.op], node.operands)
    return instructions


def _count_uses(instructions: _Instructions, outputs: Sequence[Expr]) -> Counter[Expr]:
    return Counter([operand for _, operands in instructions.values() for operand in operands] + list(outputs))


def _fuse_products(instructions: _Instructions, outputs: Sequence[Expr]) -> None:
    """Merge each product that is used once into the sum or difference that uses it, in place."""
    use_counts = _count_uses(instructions, outputs)
    for node, (opcode, operands) in list(instructions.items()):
        if opcode == ADD:
            fused_opcode = ADD_PRODUCT
            operand_orders = [operands, operands[::-1]]
        elif opcode == SUBTRACT:
            fused_opcode = SUBTRACT_PRODUCT
            operand_orders = [operands]
        else:
            continue
        for addend, product in operand_orders:
            if use_counts[product] == 1 and product in instructions and instructions[product][0] == MULTIPLY:
                _, factors = instructions.pop(product)
                instructions[node] = (fused_opcode, (*factors, addend))
                break


def _find_required_stages(
    outputs: Sequence[Expr], output_stages: Sequence[int], instructions: _Instructions
) -> dict[Expr, int]:
    """Return, for each node, the first of `output_stages` whose output depends on it."""
    required_stages = dict(zip(reversed(outputs), reversed(output_stages)))
    for node in reversed(instructions):
        stage = required_stages[node]
        for operand in instructions[node][1]:
            if required_stages.get(operand, stage) >= stage:
                required_stages[operand] = stage
    return required_stages


def _assign_stages(
    instructions: _Instructions,
    input_groups: Sequence[Sequence[Expr]],
    constants: Sequence[Expr],
    required_stages: dict[Expr, int],
) -> dict[Expr, int]:
    """Return the stage of each node: the earliest possible, or the latest if it depends on the last input group."""
    first_output_stage = len(input_groups)
    stage_by_node = dict.fromkeys(constants, 0)
    for stage, group in enumerate(input_groups, 1):
        stage_by_node.update(dict.fromkeys(group, stage))
    for node, (_, operands) in instructions.items():
        stage = max([stage_by_node[operand] for operand in operands])
        if stage >= first_output_stage:
            stage = required_stages[node]
        stage_by_node[node] = stage
    return stage_by_node


def _schedule_stage(stage: Sequence[Expr], instructions: _Instructions) -> list[Expr]:
    """Order the nodes in runs of independent instructions with one opcode, to save branches and fill the pipelines.

    The opcodes take turns: time step t executes only the opcode t modulo the number of opcodes.
    """
    schedule = []
    for block_start in range(0, len(stage), _SCHEDULING_BLOCK_SIZE):
        time_steps: dict[Expr, int] = {}
        for node in stage[block_start : block_start + _SCHEDULING_BLOCK_SIZE]:
            opcode, operands = instructions[node]
            earliest_step = max([time_steps.get(operand, -1) for operand in operands]) + 1
            time_steps[node] = earliest_step + (opcode - earliest_step) % _ARITHMETIC_OPCODE_COUNT
        schedule += sorted(time_steps, key=time_steps.__getitem__)
    return schedule


def _allocate_slots(
    stages: list[list[Expr]],
    instructions: _Instructions,
    slot_by_node: dict[Expr, int],
    output_slots: dict[Expr, int],
    outputs: Sequence[Expr],
    first_output_stage: int,
) -> tuple[list[list[_Row]], int]:
    """Add a slot for each instruction to `slot_by_node`. Return the rows of each stage and the number of slots.

    A slot is reused after the last use of its value, so that the working set stays in the processor's cache.
    """
    remaining_uses = _count_uses(instructions, outputs)
    slot_count = len(outputs) + len(slot_by_node)
    free_slots: list[int] = []
    temporaries: set[Expr] = set()
    rows_by_stage: list[list[_Row]] = [[] for _ in stages]
    for stage_index, stage in enumerate(stages):
        for node in stage:
            opcode, operands = instructions[node]
            for operand in operands:
                remaining_uses[operand] -= 1
                if not remaining_uses[operand] and operand in temporaries:
                    free_slots.append(slot_by_node[operand])
            if node in output_slots:
                slot = output_slots[node]
            else:
                if free_slots:
                    slot = free_slots.pop()
                else:
                    slot = slot_count
                    slot_count += 1
                # A value of an earlier stage must persist over many runs of the output stages.
                if stage_index >= first_output_stage:
                    temporaries.add(node)
            slot_by_node[node] = slot
            # An instruction with fewer than three operands repeats one.
            a, b, c = operands[0], operands[1 % len(operands)], operands[-1]
            rows_by_stage[stage_index].append((opcode, slot, slot_by_node[a], slot_by_node[b], slot_by_node[c]))
    return rows_by_stage, slot_count


def _append_run_lengths(rows: Sequence[_Row]) -> IntegerArray:
    """Return the `rows` of one stage as an array, with the run lengths as a further column."""
    code = np.array(rows, np.uint32).reshape(-1, RUN_LENGTH_COLUMN)
    row_indices = np.arange(len(code))
    run_ends = np.append(np.flatnonzero(np.diff(code[:, OPCODE_COLUMN])) + 1, len(code))
    run_lengths = run_ends[np.searchsorted(run_ends, row_indices, "right")] - row_indices
    return np.column_stack([code, run_lengths.astype(np.uint32)])
