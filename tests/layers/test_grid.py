import numpy as np
from keras import ops

from keras_intraspeech.layers.grid import cell_features, nearest_cells


def test_the_nearest_cell_of_each_channel_is_found_with_what_lies_between():
    cells = np.zeros((1, 8, 8, 3), np.uint8)
    cells[0, 7, 7, 0], cells[0, 0, 0, 0], cells[0, 1, 1, 1], cells[0, 7, 7, 1] = 9, 1, 1, 1
    features = cell_features(cells, np.int32([[3, 2]]))
    nearest = ops.convert_to_numpy(nearest_cells(features))[0]
    assert (2 * nearest[:, [6, 10]]).tolist() == [[-3, -2], [-2, -1], [0, 0]]
    assert nearest[:, :6].tolist() == [[1, 0, 0, 1, 1, 0], [0, 1, 0, 0, 1, 0], [0] * 6]
