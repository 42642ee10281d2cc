"""The command `homotopy-ml`. Each command imports what it needs when it runs, so that help and errors print quickly."""

try:
    import gc
    import io
    import os
    import pkgutil
    import sys
    from collections.abc import Iterator
    from contextlib import contextmanager, suppress
    from importlib import import_module
    from typing import Any, NoReturn

    import click

    from homotopy_ml.cli.shared import EXIT_BAD_INPUT, EXIT_INTERRUPTED, EXIT_PARTIAL
    from homotopy_ml.errors import HomotopyError, InputError
    from homotopy_ml.version import __version__
except KeyboardInterrupt:
    raise SystemExit(130) from None


def _print_error(message: str) -> None:
    with suppress(OSError):
        click.echo(message, err=True)


def _exit_with_error(message: str, status: int) -> NoReturn:
    _print_error(f"Error: {message}")
    for stream in (sys.stdout, sys.stderr):
        try:
            if stream:
                stream.flush()
        except OSError:  # Python would flush again at exit, and replace the exit status
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)


def _exit_interrupted() -> NoReturn:
    _print_error("Interrupted.")
    os._exit(EXIT_INTERRUPTED)  # a normal exit would wait for the compiler


@contextmanager
def _handle_errors() -> Iterator[None]:
    """Convert expected exceptions to a message and an exit status."""
    original_hook = sys.unraisablehook

    def handle_unraisable(unraisable: Any) -> None:
        # Python would print and then ignore a KeyboardInterrupt raised in a finalizer or in a callback from LLVM.
        if unraisable.exc_type is KeyboardInterrupt:
            _exit_interrupted()
        original_hook(unraisable)

    sys.unraisablehook = handle_unraisable
    try:
        yield
    except HomotopyError as error:
        _exit_with_error(str(error), EXIT_BAD_INPUT if isinstance(error, InputError) else EXIT_PARTIAL)
    except BrokenPipeError:
        raise  # Click exits with status 1 and no message
    except OSError as error:
        _exit_with_error(f"{error.filename or 'a write failed'}: {error.strerror or error}", EXIT_BAD_INPUT)
    except MemoryError:
        _exit_with_error("the problem is too large for the memory that is available", EXIT_BAD_INPUT)
    except KeyboardInterrupt:
        _exit_interrupted()
    finally:
        sys.unraisablehook = original_hook


class _CommandGroup(click.Group):
    """A lazy group: each module of this package defines the command of the same name."""

    def list_commands(self, context: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if module.name != "shared"]

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name not in self.list_commands(context):
            return None
        return getattr(import_module(f"{__name__}.{name}"), name)

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        with _handle_errors():
            return super().parse_args(context, args)

    def invoke(self, context: click.Context) -> Any:
        with _handle_errors():
            return super().invoke(context)


@click.group(
    cls=_CommandGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="homotopy-ml")
def main() -> None:
    """Count a statistical model's maximum likelihood (ML) degree, fit the model to data, or solve a polynomial system,
    by homotopy continuation.

    A MODEL is a TOML file or a catalogue name. For the names, run:

    \b
      homotopy-ml catalogue list

    \b
    Examples:
      homotopy-ml degree rank:3,3,2
      homotopy-ml fit binomial:2 8,6,5
      echo "x^2 + y^2 = 5; x*y = 2" | homotopy-ml solve -

    \b
    Each command has its own --help, with examples.
    Exit status: 0 answered, 2 bad input, 3 a partial result, 130 Ctrl-C.
    """
    # Windows writes to files and pipes in a code page that lacks names such as θ, and our file readers expect UTF-8.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # The matrices passed to NumPy are small, and idle BLAS threads would spin on the tracker's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # at the default, collections take half the time of building a large graph
