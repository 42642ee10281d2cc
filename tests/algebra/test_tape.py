import numpy as np

from homotopy_ml.algebra.expression import Graph
from homotopy_ml.algebra.parser import parse_expression
from homotopy_ml.algebra.tape import compile_tape
from homotopy_ml.arithmetic.interpreter import run_tape


def test_each_output_group_needs_only_the_stages_up_to_its_own():
    graph = Graph()
    output_groups = [["x*y + t", "t^2"], ["(x*y + t)^3", "x*y + t", "x"], ["x*y - 1/y", "(x*y + t)^3"]]
    tape = compile_tape(
        [[graph.make_symbol("t")], [graph.make_symbol("x"), graph.make_symbol("y")]],
        *([parse_expression(text, graph) for text in group] for group in output_groups),
    )
    constant_slot = tape.first_constant_slot
    memory = [0.0] * tape.slot_count
    memory[constant_slot : constant_slot + len(tape.constants)] = [float(real) for real, _ in tape.constants]
    t = 3.0
    memory[tape.output_count] = t
    code = tape.code.tolist()
    run_tape(code, 0, tape.stage_offsets[2], memory)
    for last_stage, output_count, x, y in [(4, 7, 2.0, 5.0), (2, 2, 7.0, 4.0), (3, 5, -1.0, 8.0), (4, 7, 6.0, 2.0)]:
        memory[: tape.output_count] = [np.nan] * tape.output_count
        memory[constant_slot - 2 : constant_slot] = x, y
        run_tape(code, tape.stage_offsets[2], tape.stage_offsets[last_stage + 1], memory)
        expected = [x * y + t, t**2, (x * y + t) ** 3, x * y + t, x, x * y - 1 / y, (x * y + t) ** 3]
        np.testing.assert_allclose(memory[:output_count], expected[:output_count])
        assert np.isnan(memory[output_count : tape.output_count]).all()
