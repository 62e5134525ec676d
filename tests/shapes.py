"""Small meshes, and a way to look at a toy."""

import numpy as np

from keras_intraspeech.worlds.toyhouse.renderer import Renderer
from keras_intraspeech.worlds.toyhouse.scene import House, Pose, Room, Thing

CUBE = np.array([(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)], float)
# Two faces for each side, in the order -x, +x, -y, +y, -z, +z. They are wound both ways.
SIDES = [(0, 1, 3, 2), (4, 5, 7, 6), (0, 1, 5, 4), (2, 3, 7, 6), (0, 2, 6, 4), (1, 3, 7, 5)]
CUBE_FACES = np.array([face for a, b, c, d in SIDES for face in ((a, b, c), (a, c, d))])
RED, GREEN, BLUE, YELLOW = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0)
ROOM = Room("kitchen", -4, -4, 4, 4, (200, 200, 200), 0)


def facing(spec, color="cyan"):
    """Returns a view of a toy's front."""
    thing = Thing(0, spec.name, color, 0, 0, 2.0, 180, (0.62,) * 3)
    return Renderer({spec.name: spec}).draw(House([ROOM], [], [thing], Pose(0, 0, 0)), 192, 144)


def quarters(spec):
    """Returns the pure colours at the upper left, upper right, lower left and lower right."""
    view = facing(spec)
    rows, columns = (np.quantile(at, (0.25, 0.75)).astype(int) for at in np.nonzero(view.ids == 0))
    return [tuple(255 * (view.image[row, column] > 110)) for row in rows for column in columns]


def sides(spec):
    """Returns a mesh's extent along x, y and z of the unit box."""
    return (np.ptp(spec.mesh.steps, axis=(0, 1)) / 65535).round(2).tolist()
