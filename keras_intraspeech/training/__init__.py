"""What you fit: one trainer base, and a small subclass for each objective."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
