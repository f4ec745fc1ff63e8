"""A self-hosted batch text-to-speech renderer.

`__init__.pyi` lists the public names. Each is imported on first use, so commands start quickly.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
