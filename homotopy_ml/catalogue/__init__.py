"""Named families of models, such as `rank:4,4,2`, and the graph of relations between their members.

`__init__.pyi` lists the public names. Each is imported at its first use, so building a model does not load networkx.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
