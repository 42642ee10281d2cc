"""The options of the path tracker, their presets, and the one schedule for retrying paths."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class TrackerOptions:
    """Tolerances and limits of the path tracker.

    Attributes
    ----------
    predictor_tolerance
        The relative prediction error that the step-size control aims at.
    max_contraction_rate
        The ratio of consecutive Newton corrections that the step-size control aims at.
    endpoint_tolerance
        The largest relative error of a successful endpoint.
    min_precision_level, max_precision_level
        Paths start at the first level and may use levels up to the second. Level 0 is double precision, unless the
        tracker was created with `digits`.
    max_steps
        A path fails after more steps than this.
    may_be_zero
        Whether a coordinate can be exactly zero. See `Homotopy`.
    conservative
        Never decrease the precision, and begin each level with a very short step.
    use_chord_step
        Add a correction that reuses a factorization. It costs about 10% of a step, and saves up to 30% of the steps
        on ill-conditioned paths, where the error of the velocity limits the predictor.
    """

    predictor_tolerance: float = 5e-3
    max_contraction_rate: float = 2e-2
    endpoint_tolerance: float = 1e-10
    min_precision_level: int = 0
    max_precision_level: int = 99
    max_steps: int = 20_000
    may_be_zero: bool = False
    conservative: bool = False
    use_chord_step: bool = False

    def tighten_tolerances(self) -> "TrackerOptions":
        """Return a copy with smaller step tolerances, for retrying paths that failed or jumped."""
        return replace(
            self,
            predictor_tolerance=self.predictor_tolerance / 100,
            max_contraction_rate=self.max_contraction_rate / 20,
        )


# Longer steps in doubles alone, where every endpoint is certified and a path jump is therefore detected.
FAST = TrackerOptions(predictor_tolerance=1.5e-2, max_contraction_rate=5e-2, max_precision_level=0)
# Doubles and double-doubles, where another attempt can replace a failed path.
BOUNDED = TrackerOptions(max_precision_level=1, max_steps=3_000)
# Every precision level.
DEFAULT = TrackerOptions()


def build_retry_schedule(options: TrackerOptions) -> list[TrackerOptions]:
    """Return the options for successive attempts: `options`, then shorter steps, then also more precision and steps."""
    tightened = options.tighten_tolerances()
    extended = replace(tightened, max_precision_level=options.max_precision_level + 1, max_steps=5 * options.max_steps)
    return [options, tightened, extended]
