"""Names to folders, saving and loading, and model cards.

Only `Backbone` and `PresetModel` load Keras.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
