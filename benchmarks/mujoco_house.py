"""A Toyhouse house as a MuJoCo scene, drawn in software with OSMesa.

It has the same walls, doorways, parts and camera. Shadows, textures and antialiasing are off and
the meshes are coarse, all of which makes MuJoCo faster.
"""

import math
from collections.abc import Iterator

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from keras_intraspeech.worlds.toyhouse import scene
from keras_intraspeech.worlds.toyhouse.objects import RGB, catalogue

_SIDES = 12
_GEOMS = mujoco.mjtGeom


class MujocoHouse:
    """MuJoCo's y is Toyhouse's z, and its z is up."""

    def __init__(self, house: scene.House) -> None:
        spec, width, height = mujoco.MjSpec(), scene.FRAME_WIDTH, scene.FRAME_HEIGHT
        quality = spec.visual.quality
        quality.offsamples = quality.shadowsize = 0
        quality.numslices, quality.numstacks, quality.numquads = _SIDES, 6, 1
        spec.visual.global_.offwidth, spec.visual.global_.offheight = width, height
        spec.visual.map.znear = 0.002
        for low, high, color in _slabs(house):
            middle, half = np.add(low, high) / 2, np.subtract(high, low) / 2 + 0.001
            spec.worldbody.add_geom(
                type=_GEOMS.mjGEOM_BOX, pos=middle, size=half, rgba=_rgba(color)
            )
        self._owners = [-1] * len(spec.geoms)
        for thing in house.things:
            self._add(spec, thing)
        half_height = math.tan(math.radians(scene.FIELD_OF_VIEW / 2)) * height / width
        spec.worldbody.add_camera(fovy=2 * math.degrees(math.atan(half_height)))
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        mujoco.mj_kinematics(self._model, self._data)
        self._renderer = mujoco.Renderer(self._model, height, width, len(self._owners))

    def draw(self, pose: scene.Pose) -> np.ndarray:
        """Returns the frame from a pose."""
        turn, tilt = math.radians(pose.heading), math.radians(scene.PITCH)
        sin, cos, down, level = math.sin(turn), math.cos(turn), math.sin(tilt), math.cos(tilt)
        self._data.cam_xpos[0] = pose.x, pose.z, scene.EYE_HEIGHT
        axes = (cos, -sin, 0), (sin * down, cos * down, level), (-sin * level, -cos * level, down)
        self._data.cam_xmat[0] = np.ravel(axes, "F")
        self._renderer.update_scene(self._data, 0)
        return self._renderer.render()

    def ids(self, pose: scene.Pose) -> np.ndarray:
        """Returns the `id` of the thing at each pixel, or -1."""
        self._renderer.enable_segmentation_rendering()
        geoms = self.draw(pose)[..., 0]
        self._renderer.disable_segmentation_rendering()
        return np.array([*self._owners, -1])[geoms]

    def close(self) -> None:
        """Frees the OpenGL context."""
        self._renderer.close()

    def _add(self, spec: mujoco.MjSpec, thing: scene.Thing) -> None:
        facing = Rotation.from_euler("z", -thing.heading, degrees=True).as_quat(scalar_first=True)
        body = spec.worldbody.add_body(pos=(thing.x, thing.z, thing.y), quat=facing)
        for part in catalogue()[thing.kind].parts:
            middle, size = (np.multiply(x, thing.size)[[0, 2, 1]] for x in (part.center, part.size))
            color = _rgba(RGB[thing.color] if part.color == "main" else part.color)
            if part.shape in ("box", "sphere"):
                kind = _GEOMS.mjGEOM_BOX if part.shape == "box" else _GEOMS.mjGEOM_ELLIPSOID
                body.add_geom(type=kind, pos=middle, size=size / 2, rgba=color)
            else:
                name = str(len(self._owners))
                spec.add_mesh(name=name, uservert=(_hull(part.shape, part.axis) * size).ravel())
                body.add_geom(type=_GEOMS.mjGEOM_MESH, meshname=name, pos=middle, rgba=color)
            self._owners.append(thing.id)


def _hull(shape: str, axis: str) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, _SIDES, endpoint=False)
    base = np.stack([-np.ones(_SIDES), np.cos(angles), np.sin(angles)], axis=1) / 2
    points = np.concatenate([base, [[0.5, 0, 0]] if shape == "cone" else base * (-1, 1, 1)])
    points[:, 0] *= -1 if axis[0] == "-" else 1
    return np.roll(points, "xzy".index(axis[-1]), axis=1)


def _slabs(house: scene.House) -> Iterator[tuple[tuple[float, ...], ...]]:
    """Yields the two corners and the colour of each floor, ceiling and piece of wall."""
    top, half = scene.WALL_HEIGHT, scene.DOOR_WIDTH / 2
    for room in house.rooms:
        for level in (0, top):
            yield (room.x0, room.z0, level), (room.x1, room.z1, level), (170, 150, 120)
        walls = [(1, at, room.x0, room.x1) for at in (room.z0, room.z1)]
        for order, at, start, end in walls + [
            (-1, x, room.z0, room.z1) for x in (room.x0, room.x1)
        ]:
            pieces = [(start, end, 0.0)]
            for along, across in ((door.x, door.z)[::order] for door in house.doorways):
                if math.isclose(across, at, abs_tol=1e-3) and start < along < end:
                    left, right = along - half, along + half
                    pieces = [(start, left, 0), (left, right, scene.DOOR_HEIGHT), (right, end, 0)]
            for first, last, bottom in pieces:
                yield (*(first, at)[::order], bottom), (*(last, at)[::order], top), room.wall_color


def _rgba(color: tuple[float, ...]) -> list[float]:
    return [*(channel / 255 for channel in color), 1]
