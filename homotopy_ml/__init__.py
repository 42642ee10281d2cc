"""Maximum likelihood degrees of statistical models, by homotopy continuation.

`__init__.pyi` lists the public names. Each is imported at its first use, so that defining a model does not load Numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
