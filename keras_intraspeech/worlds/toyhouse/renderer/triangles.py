"""Draws things that are meshes.

Most triangles are smaller than a pixel. So the kernel goes through the triangles and not the rays,
and tries each against the few rays that pass through its bounding rectangle. Both sides of a
triangle show, so the order of its corners does not matter.
"""

from collections.abc import Sequence

import numpy as np

from keras_intraspeech.worlds.toyhouse.meshes.mesh import STEPS, Mesh
from keras_intraspeech.worlds.toyhouse.renderer.camera import (
    NEAR,
    Camera,
    Canvas,
    bounds,
    placed,
    shaded,
)
from keras_intraspeech.worlds.toyhouse.renderer.kernels import (
    HALF,
    ONE,
    ZERO,
    Vector,
    along,
    dot,
    f32,
    inlined,
    kernel,
    scaled,
    u64,
)

BLOCK = 128  # Triangles whose like values lie side by side, so that SIMD can take them together.
SEAM = f32(1e-4)  # Triangles overlap by this share, so that no ray slips between two.
FLAT = f32(1e-15)
# The rows of a block in view: three linear functions of a ray, then a rectangle of pixels.
U, V, CLOSENESS, LEFT, TOP, COLUMNS, ROWS, VALUES = (
    BLOCK * n for n in (0, 3, 6, 9, 10, 11, 12, 13)
)

Tables = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def mesh_tables(meshes: Sequence[Mesh | None]) -> Tables | None:
    """Returns what `draw_mesh` reads, given the mesh of each kind, or `None` if no kind has one.

    The tables are these:

        starts   the blocks of kind `k` are `starts[k]` to `starts[k + 1]`
        corners  `[blocks, 9 * BLOCK]`: x of every corner 0 in a block, then y, and so on
        patches  `[triangles, 3]`: the first texel, and the texels along u and v (0 if it has none)
        texels   `[texels, 3]`
    """
    if not any(meshes):
        return None
    starts = np.cumsum([0, *(-(-len(mesh or ()) // BLOCK) for mesh in meshes)])
    corners = np.zeros((starts[-1] * BLOCK, 9), np.uint16)
    patches, texels = np.zeros((len(corners), 3), np.int32), bytearray()
    for first, mesh in zip(starts * BLOCK, meshes, strict=False):
        if mesh:
            grids = mesh.grids
            counts = grids[:, 0] * grids[:, 1]
            corners[first : first + len(mesh)] = mesh.steps.reshape(-1, 9)
            firsts = len(texels) // 3 + counts.cumsum() - counts
            patches[first : first + len(grids)] = np.column_stack([firsts, grids])
            texels += mesh.texels
    corners = corners.reshape(-1, BLOCK, 9).swapaxes(1, 2).reshape(-1, 9 * BLOCK)
    return starts, corners, patches, np.array(texels, np.uint8).reshape(-1, 3)


@inlined
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def _read(block: np.ndarray, at: int) -> Vector:
    return f32(block[u64(at)]), f32(block[u64(at + BLOCK)]), f32(block[u64(at + 2 * BLOCK)])


@inlined
def _write(block: np.ndarray, at: int, value: Vector) -> None:
    block[u64(at)], block[u64(at + BLOCK)], block[u64(at + 2 * BLOCK)] = value


@inlined
def _moved(point: Vector, box: tuple[Vector, Vector, Vector, Vector]) -> Vector:
    return along(along(along(box[0], point[0], box[1]), point[1], box[2]), point[2], box[3])


@inlined
def _in_pixels(camera: Camera, point: Vector, column: np.float32, row: np.float32) -> Vector:
    """Shears camera space, so that the ray through a pixel is `t * (its column, its row, 1)`."""
    x, y, z = point
    return column * z + camera.focal * x, row * z - camera.focal * y, z


@inlined
def _span(
    a: np.float32, b: np.float32, c: np.float32, side: np.float32
) -> tuple[np.float32, np.float32]:
    """Returns the first whole number from 0 to `side` among three places, and the count."""
    first = np.ceil(max(min(a, b, c) - SEAM, ZERO))
    return first, max(np.ceil(min(max(a, b, c) + SEAM, side)) - first, ZERO)


@kernel
def _project(
    corners: np.ndarray,
    box: tuple[Vector, Vector, Vector, Vector],
    width: np.float32,
    height: np.float32,
    block: np.ndarray,
) -> None:
    """Fills a block. `CLOSENESS` gives 1 / depth, and `U` and `V` give that times u and v."""
    for n in range(BLOCK):
        a = _moved(_read(corners, n), box)
        b = _moved(_read(corners, 3 * BLOCK + n), box)
        c = _moved(_read(corners, 6 * BLOCK + n), box)
        u_side, v_side = along(b, -ONE, a), along(c, -ONE, a)
        normal = _cross(u_side, v_side)
        volume = dot(normal, a)
        scale = ONE / volume if abs(volume) > FLAT else ZERO
        _write(block, U + n, scaled(_cross(v_side, a), scale))
        _write(block, V + n, scaled(_cross(a, u_side), scale))
        _write(block, CLOSENESS + n, scaled(normal, scale))

        i, j, k = ONE / max(a[2], NEAR), ONE / max(b[2], NEAR), ONE / max(c[2], NEAR)
        left, columns = _span(a[0] * i, b[0] * j, c[0] * k, width)
        top, rows = _span(a[1] * i, b[1] * j, c[1] * k, height)
        # A triangle that crosses the near plane can land outside its corners.
        crosses = min(a[2], b[2], c[2]) < NEAR
        shows = (max(a[2], b[2], c[2]) > NEAR) & (scale != ZERO)
        block[LEFT + n], block[TOP + n] = ZERO if crosses else left, ZERO if crosses else top
        block[COLUMNS + n] = width if crosses else columns
        block[ROWS + n] = (height if crosses else rows) if shows else ZERO


@kernel
def _meet(block: np.ndarray, first: int, width: int, queue: np.ndarray, hits: np.ndarray) -> None:
    """Keeps each ray's nearest hit, as the bits of its closeness above the triangle's number."""
    count = 0
    for n in range(BLOCK):
        queue[u64(count)] = n
        count += block[COLUMNS + n] * block[ROWS + n] > ZERO
    for n in queue[:count]:
        us, vs, planes = _read(block, U + n), _read(block, V + n), _read(block, CLOSENESS + n)
        left, top, columns = _read(block, LEFT + n)
        x, y, right = int(left), int(top), int(left + columns)
        # One loop over the rectangle has one end to mispredict, where two would have one a row.
        for _ in range(int(columns * block[u64(ROWS + n)])):
            ray = (f32(x), f32(y), ONE)
            u, v, closeness = dot(us, ray), dot(vs, ray), dot(planes, ray)
            inside = min(u, v, closeness - u - v) + SEAM * closeness
            bits = f32(closeness).view(np.int32) & ~(f32(inside).view(np.int32) >> 31)
            at = u64(y * width + x)
            hits[at] = max(hits[at], np.int64(bits) << 32 | first + n)
            wraps = x + 1 == right
            x, y = x + 1 - wraps * int(columns), y + wraps


@kernel
def draw_mesh(
    camera: Camera, thing: np.ndarray, number: int, tables: Tables, canvas: Canvas
) -> None:
    """Draws the mesh, if it has one, of the thing whose id is `number`."""
    (starts, corners, patches, texels), (colors, depth, ids) = tables, canvas
    start, end = starts[int(thing[10])], starts[int(thing[10]) + 1]
    if start == end:
        return
    base, edges = placed(camera, thing)
    x, y, z = scaled(edges[0], HALF), scaled(edges[1], HALF), scaled(edges[2], HALF)
    top, bottom, left, right = bounds(camera, along(base, ONE, y), x, y, z, *depth.shape)
    nearest = base[2] + y[2] - abs(x[2]) - abs(y[2]) - abs(z[2])
    if top >= bottom or left >= right or depth[top:bottom, left:right].max() <= nearest:
        return

    column, row, step = camera.column - f32(left), camera.row - f32(top), f32(1 / STEPS)
    box = (
        _in_pixels(camera, along(along(base, -ONE, x), -ONE, z), column, row),
        _in_pixels(camera, scaled(edges[0], step), column, row),
        _in_pixels(camera, scaled(edges[1], step), column, row),
        _in_pixels(camera, scaled(edges[2], step), column, row),
    )
    width, height = right - left, bottom - top
    blocks, queue = np.empty((end - start, VALUES), f32), np.empty(BLOCK, np.int64)
    hits = np.zeros(height * width, np.int64)
    for n in range(end - start):
        _project(corners[start + n], box, f32(width), f32(height), blocks[n])
        _meet(blocks[n], n * BLOCK, width, queue, hits)

    values = blocks.ravel()
    for j in range(height):
        for i in range(width):
            hit, pixel = hits[u64(j * width + i)], (u64(top + j), u64(left + i))
            if hit >> 32 == 0:
                continue
            t = ONE / np.int32(hit >> 32).view(f32)
            # A triangle that is seen edge on can give any depth.
            if not max(nearest - NEAR, NEAR) < t < depth[pixel]:
                continue
            triangle, ray = hit & 0xFFFFFFFF, (f32(i), f32(j), ONE)
            at, patch = triangle // BLOCK * VALUES + triangle % BLOCK, u64(start * BLOCK + triangle)
            rgb, along_u, along_v = (
                (thing[7], thing[8], thing[9]),
                patches[patch, 1],
                patches[patch, 2],
            )
            if along_u:
                u = min(
                    max(int(dot(_read(values, U + at), ray) * t * f32(along_u)), 0), along_u - 1
                )
                v = min(
                    max(int(dot(_read(values, V + at), ray) * t * f32(along_v)), 0), along_v - 1
                )
                texel = u64(patches[patch, 0] + u * along_v + v)
                rgb = (f32(texels[texel, 0]), f32(texels[texel, 1]), f32(texels[texel, 2]))
            plane = _read(values, CLOSENESS + at)
            facing = (
                -plane[0] * camera.focal,
                plane[1] * camera.focal,
                -dot(plane, (column, row, ONE)),
            )
            colors[pixel], depth[pixel], ids[pixel] = shaded(rgb, facing), t, number
