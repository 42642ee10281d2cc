"""Creating and saving figures. They are built without pyplot, so they need no display and change no global state."""

from __future__ import annotations

import io
import os
from pathlib import Path
from typing import TYPE_CHECKING

from homotopy_ml.errors import InputError
from homotopy_ml.extras import import_optional
from homotopy_ml.storage import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

IMAGE_FORMATS = ("png", "pdf", "svg", "jpg", "jpeg", "eps")
_DOTS_PER_INCH = 150

OutputPath = str | os.PathLike[str] | None


def get_image_format(path: str | os.PathLike[str]) -> str:
    """Return the image format from the suffix of `path`.

    Raise an error if the format is unsupported or Matplotlib is missing, so call this before a long computation.
    """
    import_optional("matplotlib", "a plot")
    image_format = Path(path).suffix[1:].lower()
    if image_format not in IMAGE_FORMATS:
        raise InputError(f"{path}: the name of an image file must end in one of {', '.join(IMAGE_FORMATS)}")
    return image_format


def create_figure(width_inches: float, height_inches: float) -> Figure:
    return import_optional("matplotlib.figure", "a plot").Figure((width_inches, height_inches), layout="constrained")


def escape_text(text: object) -> str:
    """Escape dollar signs, which start Matplotlib's math mode, and replace control characters, which SVG forbids."""
    characters = [character if character.isprintable() or character == "\n" else " " for character in str(text)]
    return "".join(characters).replace("$", r"\$")


def save_figure(figure: Figure, path: OutputPath) -> None:
    """Write `figure` to `path` atomically. Do nothing if `path` is None."""
    if path is None:
        return
    # Render into memory first: on a full disk the PDF backend crashes, and the JPEG backend truncates without error.
    buffer = io.BytesIO()
    figure.savefig(buffer, format=get_image_format(path), dpi=_DOTS_PER_INCH)
    with write_atomically(Path(path)) as temporary_path:
        temporary_path.write_bytes(buffer.getvalue())
