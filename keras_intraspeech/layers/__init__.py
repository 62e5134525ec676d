"""Parts that the models share.

Axis letters, here and in `models` and `training`: B batch, K captions for each image,
L tokens, P image patches, T time steps, D width, V vocabulary.
"""

from keras_intraspeech.objectives import Tensor as Tensor
