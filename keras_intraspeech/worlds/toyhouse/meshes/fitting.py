"""Turns coloured triangles of any size and number into a `Mesh`."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_intraspeech.worlds.toyhouse.meshes.hues import commonest_name, visible
from keras_intraspeech.worlds.toyhouse.meshes.mesh import MAX_TEXELS, MAX_TRIANGLES, STEPS, Mesh

MAX_SOURCE_TRIANGLES = 1_000_000
SIMPLIFIED = 2000  # Triangles.
_TEXELS_ACROSS = 48  # The unit box. A toy within reach is about as many pixels wide.
_LEAST_HEIGHT = 0.02  # A flat mesh floats this high, or the floor would hide it.
_SAMPLES = 200_000  # Points that carry a scan's colours over to its simpler shape.
_SIMPLIFIER = threading.Lock()  # The library keeps its mesh in global variables.

# Where a file's x, y and z go. Files are right-handed and the house is not, so each one mirrors.
_UPRIGHT = {
    "x": ((0, 1, 0), (1, 0, 0), (0, 0, 1)),
    "y": ((-1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "z": ((-1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "-x": ((0, -1, 0), (-1, 0, 0), (0, 0, 1)),
    "-y": ((1, 0, 0), (0, -1, 0), (0, 0, 1)),
    "-z": ((-1, 0, 0), (0, 0, 1), (0, -1, 0)),
}

Paint = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Gives RGB `[N, 3]` at triangles `[N]`, in rising order, and weights of their corners `[N, 3]`."""


@dataclass(frozen=True)
class Piece:
    """Triangles of one material.

    Attributes:
        vertices, faces: Float `[V, 3]`, and the vertices of each triangle, `[F, 3]`.
        colors: RGB from 0 to 1, as `[V, 3]` or `[3]`. It multiplies the texture.
        texture, uv: uint8 `[H, W, 3]`, and each vertex's place in it from the lower left, `[V, 2]`.
    """

    vertices: np.ndarray
    faces: np.ndarray
    colors: np.ndarray | None = None
    texture: np.ndarray | None = None
    uv: np.ndarray | None = None

    def paint(self, faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The piece's `Paint`. With no colours it is white."""

        def blend(values: np.ndarray) -> np.ndarray:
            return np.nan_to_num(_blend(values[self.faces[faces]], weights), posinf=0, neginf=0)

        colors = np.ones(3) if self.colors is None else self.colors
        rgb = blend(np.broadcast_to(colors, self.vertices.shape)).clip(0, 1)
        if self.texture is None or self.uv is None:
            return 255 * rgb
        (height, width, _), (u, v) = self.texture.shape, blend(self.uv).T % 1
        return (
            rgb
            * self.texture[-1 - (v * height).astype(int) % height, (u * width).astype(int) % width]
        )


def array_piece(vertices: Any, faces: Any, vertex_colors: Any, face_colors: Any) -> Piece:
    """Checks the arrays that `objects.mesh_toy` takes."""
    vertices, faces = _rows(vertices, "vertices", "iuf"), _rows(faces, "faces", "iu")
    _check_faces(faces, len(vertices))
    if vertex_colors is not None and face_colors is not None:
        raise ValueError("give 'vertex_colors' or 'face_colors', and not both")
    if face_colors is not None:
        colors = _colors(face_colors, "face_colors", len(faces)).repeat(3, axis=0)
        return Piece(vertices[faces.ravel()], np.arange(faces.size).reshape(-1, 3), colors)
    if vertex_colors is not None:
        return Piece(vertices, faces, _colors(vertex_colors, "vertex_colors", len(vertices)))
    return Piece(vertices, faces)


def fit(pieces: Sequence[Piece], up: str) -> Mesh:
    """Stands pieces upright in the unit box. If none has colours, the mesh takes the drawn one."""
    if (count := sum(len(piece.faces) for piece in pieces)) > MAX_SOURCE_TRIANGLES:
        raise ValueError(f"it has {count:,} triangles, and the limit is {MAX_SOURCE_TRIANGLES:,}")
    for piece in pieces:
        _check_faces(piece.faces, len(piece.vertices))
    source = np.concatenate([np.empty((0, 3, 3)), *(p.vertices[p.faces] for p in pieces)])
    # The comparison is false for NaN.
    kept = np.flatnonzero((abs(source) < 1e30).all(axis=(1, 2)))
    kept = kept[_areas(source[kept]) > 0]
    if not len(kept):
        raise ValueError("it has no triangle with an area. Points and lines cannot be drawn")
    source = _boxed(source[kept] @ np.array(_UPRIGHT[up], float))
    is_simplified = len(source) > SIMPLIFIED
    triangles = _simplified(source) if is_simplified else source
    if all(piece.colors is None and piece.texture is None for piece in pieces):
        return Mesh(_packed(triangles))

    def paint(faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
        faces, firsts = kept[faces], np.cumsum([0, *(len(piece.faces) for piece in pieces)])
        ends = np.searchsorted(faces, firsts)
        spans = zip(pieces, firsts, ends, ends[1:], strict=False)
        return np.concatenate(
            [p.paint(faces[a:b] - first, weights[a:b]) for p, first, a, b in spans]
        )

    points, colors = _samples(source, paint, _SAMPLES if is_simplified else _SAMPLES // 10)
    name = commonest_name(colors[visible(points)].round())
    return _baked(triangles, _nearest(triangles, points, colors) if is_simplified else paint, name)


def _rows(values: Any, what: str, kinds: str) -> np.ndarray:
    rows = np.asarray(values)
    if rows.ndim != 2 or rows.shape[1] != 3 or rows.dtype.kind not in kinds:
        numbers = "numbers" if "f" in kinds else "whole numbers"
        raise ValueError(f"{what!r} must be rows of 3 {numbers}; got {rows.dtype} {rows.shape}")
    return rows


def _colors(values: Any, what: str, count: int) -> np.ndarray:
    colors = _rows(values, what, "iu")
    if len(colors) != count or ((colors < 0) | (colors > 255)).any():
        raise ValueError(f"{what!r} must be {count} colours, with channels from 0 to 255")
    return colors / 255


def _check_faces(faces: np.ndarray, vertices: int) -> None:
    if ((faces < 0) | (faces >= vertices)).any():
        raise ValueError(f"a face names a vertex that is not among its {vertices:,}")


def _blend(corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("nck,nc->nk", corners, weights)


def _areas(triangles: np.ndarray) -> np.ndarray:
    first, second, third = triangles.swapaxes(0, 1)
    return np.linalg.norm(np.cross(second - first, third - first), axis=1) / 2


def _boxed(triangles: np.ndarray) -> np.ndarray:
    """Scales the longest side to 1, and stands the result in the middle of a box from 0 to 1."""
    low = triangles.min(axis=0).min(axis=0)
    sides = triangles.max(axis=0).max(axis=0) - low
    width, height, depth = sides / sides.max()
    margins = (1 - width) / 2, max(_LEAST_HEIGHT - height, 0), (1 - depth) / 2
    return (triangles - low) / sides.max() + margins


def _packed(triangles: np.ndarray) -> bytes:
    return np.rint(triangles.clip(0, 1) * STEPS).astype("<u2").tobytes()


def _welded(triangles: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns vertices and faces, with the corners that are nearest to one grid point joined."""
    shape, points = (steps + 1,) * 3, np.rint(triangles.reshape(-1, 3).clip(0, 1) * steps)
    places = np.ravel_multi_index(tuple(points.astype(int).T), shape)
    places, faces = np.unique(places, return_inverse=True)
    vertices, faces = np.stack(np.unravel_index(places, shape), 1) / steps, faces.reshape(-1, 3)
    return vertices, faces[(faces != faces[:, [1, 2, 0]]).all(axis=1)]


def _simplified(triangles: np.ndarray) -> np.ndarray:
    import fast_simplification

    # Only shared edges collapse, and files repeat vertices. Slivers, as in a fine cylinder, do not
    # collapse at all until a coarser grid has joined them.
    for steps in (STEPS, 512, 128, 64, 32):
        vertices, faces = _welded(triangles, steps)
        if len(faces) > SIMPLIFIED:
            with _SIMPLIFIER:
                vertices, faces = fast_simplification.simplify(vertices, faces, None, SIMPLIFIED)
        if len(triangles := vertices[faces]) <= SIMPLIFIED:
            break
    if not 0 < len(triangles) <= MAX_TRIANGLES:
        raise ValueError(
            f"its triangles are too scattered to simplify. Reduce them to {SIMPLIFIED:,} in a mesh "
            "editor"
        )
    return triangles


def _samples(triangles: np.ndarray, paint: Paint, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns points spread evenly over a surface, and its colours there."""
    areas = np.cumsum(_areas(triangles))
    faces = np.searchsorted(areas, (np.arange(count) + 0.5) / count * areas[-1])
    weights = np.random.default_rng(0).dirichlet((1, 1, 1), count)
    return _blend(triangles[faces], weights), paint(faces, weights)


def _nearest(triangles: np.ndarray, points: np.ndarray, colors: np.ndarray) -> Paint:
    """Returns the paint that gives each place on some triangles the colour of the nearest point."""
    from scipy.spatial import KDTree

    tree = KDTree(points, balanced_tree=False)
    return lambda faces, weights: colors[tree.query(_blend(triangles[faces], weights))[1]]


def _baked(triangles: np.ndarray, paint: Paint, name: str) -> Mesh:
    """Gives each triangle a patch that is as fine as `MAX_TEXELS` allows."""
    # With the longest side opposite corner 0, a thin triangle needs only one row of texels.
    sides = np.linalg.norm(triangles[:, [1, 2, 0]] - triangles[:, [2, 0, 1]], axis=2)
    order = (sides.argmax(axis=1)[:, None] + np.arange(3)) % 3
    lengths = np.take_along_axis(sides, order[:, [2, 1]], axis=1) * _TEXELS_ACROSS
    while (grids := np.rint(lengths).clip(1, 255).astype(int)).prod(axis=1).sum() > MAX_TEXELS:
        lengths *= 0.9
    counts = grids.prod(axis=1)
    firsts, faces = counts.cumsum() - counts, np.arange(len(counts)).repeat(counts)
    cells = np.stack(np.divmod(np.arange(len(faces)) - firsts[faces], grids[faces, 1]), axis=1)
    uv = (cells + 0.5) / grids[faces]
    # A texel on or past the long side takes its colour from just inside the triangle.
    inside = 1 - 1 / 3 / grids[faces].max(axis=1, keepdims=True)
    uv *= np.minimum(inside / uv.sum(axis=1, keepdims=True), 1)
    weights = np.empty((len(faces), 3))
    np.put_along_axis(weights, order[faces], np.column_stack([1 - uv.sum(axis=1), uv]), axis=1)
    texels = paint(faces, weights).round().astype(np.uint8)

    is_plain = np.logical_and.reduceat((texels == texels[firsts[faces]]).all(axis=1), firsts)
    grids[is_plain] = 1
    texels = texels[~is_plain[faces] | ~cells.any(axis=1)]
    corners = _packed(np.take_along_axis(triangles, order[..., None], axis=1))
    return Mesh(corners, grids.astype(np.uint8).tobytes(), texels.tobytes(), name)
