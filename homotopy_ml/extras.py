"""Import the optional dependencies, which the extra `all` installs."""

from importlib import import_module
from types import ModuleType

from homotopy_ml.errors import InputError


def import_optional(module_name: str, purpose: str) -> ModuleType:
    """Import an optional module, or raise an InputError that names the `purpose` and the installation command."""
    try:
        return import_module(module_name)
    except ImportError:
        package = module_name.partition(".")[0]
        raise InputError(f'{purpose} needs {package}. Install it with: pip install "homotopy-ml[all]"') from None
