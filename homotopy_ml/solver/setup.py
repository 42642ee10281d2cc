"""Load the compiled kernels before timing starts, and log a warning if they must be compiled first."""

import logging
import threading
from concurrent.futures import Future
from functools import cache

import numpy as np
from numba.core import event

from homotopy_ml.algebra.expression import Graph
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.arithmetic.ball_precision import DOUBLE_BALLS
from homotopy_ml.arithmetic.interpreter import evaluate_to_doubles
from homotopy_ml.arithmetic.jit.compiler import get_cache_directory
from homotopy_ml.certification.certifier import Certifier
from homotopy_ml.runtime.context import Context
from homotopy_ml.tracking.adaptive_tracker import create_tracker
from homotopy_ml.tracking.options import TrackerOptions
from homotopy_ml.tracking.parameter_homotopy import ParameterHomotopy


class _CompilationNotifier(event.Listener):
    """Logs one warning per process. It stays registered, because rarely needed kernels compile at their first use."""

    has_notified = False

    def on_start(self, compile_event: event.Event) -> None:
        if self.has_notified or not compile_event.data["dispatcher"].py_func.__module__.startswith("homotopy_ml."):
            return
        if get_cache_directory():
            cache_note = "They are cached for later runs."
        else:
            cache_note = "Set HOMOTOPY_ML_CACHE to a writable directory to cache them."
        logger = logging.getLogger("homotopy_ml")
        logger.warning("Compiling kernels, which can take 30 seconds. %s", cache_note)
        self.has_notified = True

    def on_end(self, compile_event: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotifier())


def _call_each_kernel() -> None:
    """Track, evaluate and certify the solution x = u = 1 of a trivial problem."""
    graph = Graph()
    x = graph.make_symbol("x")
    u = graph.make_symbol("u")
    problem = Problem([x], [u], u * x.log() - x, [x], [x], {})
    solution = np.ones((1, 1, 1), complex)
    with Context(seed=0) as context:
        homotopy = ParameterHomotopy(problem.system, context)
        for precision_level in (0, 1):
            create_tracker(context).track_paths(
                homotopy.homotopy,
                np.ones((1, 3, 1)),
                solution,
                TrackerOptions(min_precision_level=precision_level),
                (0.0, 0.0),
            )
            evaluate_to_doubles(
                homotopy.monitor_tape, create_tracker(context).get_precision_level(precision_level), solution
            )
    Certifier(problem, [(1, 0)]).enclose_zeros(
        DOUBLE_BALLS, DOUBLE_BALLS.from_expansions(solution), include_outputs=False
    )


@cache
def load_kernels() -> None:
    """Load the kernels once, on a separate thread so that Ctrl-C interrupts the caller during LLVM's long passes."""
    completion: Future[None] = Future()

    def load_and_signal() -> None:
        try:
            _call_each_kernel()
            completion.set_result(None)
        except BaseException as error:
            completion.set_exception(error)

    threading.Thread(target=load_and_signal, daemon=True).start()
    completion.result()
