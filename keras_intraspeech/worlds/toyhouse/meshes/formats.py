"""glTF, GLB, OBJ and STL files as pieces. trimesh parses them, and opens no file by itself."""

import codecs
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np
from trimesh.exchange.gltf import load_gltf
from trimesh.exchange.obj import load_obj
from trimesh.exchange.stl import load_stl
from trimesh.visual.color import linear_to_srgb, to_float

from keras_intraspeech.worlds.toyhouse.meshes.assets import EMBEDDED, Assets, Refusal
from keras_intraspeech.worlds.toyhouse.meshes.fitting import MAX_SOURCE_TRIANGLES, Piece
from keras_intraspeech.worlds.toyhouse.meshes.folder import MAX_BYTES, Folder

MAX_PIECES = 10_000
_MAX_VALUES = 20 * MAX_SOURCE_TRIANGLES  # A triangle has three corners of several attributes.
_FLOAT, _TRIANGLES, _STRIP, _FAN = 5126, 4, 5, 6  # glTF's codes.

Json = dict[str, Any]


def read_pieces(path: Path, folder: Folder, with_colors: bool) -> list[Piece]:
    """Returns the triangles of a file, each where its scene puts it."""
    kind, assets, data = path.suffix[1:].lower(), Assets(folder), folder.read(path)
    pieces: list[Piece] = []
    try:
        with np.errstate(all="ignore"):
            if kind == "stl":
                pieces += _stl(data)
            else:
                read = _obj if kind == "obj" else _gltf
                pieces += read(data.removeprefix(codecs.BOM_UTF8), assets, with_colors)
    except Refusal as error:
        assets.errors.append(error)
    except Exception as error:  # trimesh meets damage with whatever error its code runs into.
        cause = f"{type(error).__name__}: {error}"[:200]
        assets.errors.append(ValueError(f"it is damaged, or not {kind.upper()} ({cause})"))
    if assets.errors:
        raise assets.errors[0]
    return pieces


def _check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise Refusal(f"it has {count:,} {what}, and the limit is {limit:,}")


def _stl(data: bytes) -> Iterator[Piece]:
    count = int.from_bytes(data[80:84], "little")
    if len(data) >= 84 + 50 * count:  # Text, read as a count, would ask for gigabytes.
        data = data[: 84 + 50 * count]
    else:
        lower = data.lower()
        if b"endsolid" not in lower:
            raise Refusal("it is cut short, or not STL")
        count = lower.count(b"endfacet")
    _check_limit(count, MAX_SOURCE_TRIANGLES, "triangles")
    loaded = load_stl(io.BytesIO(data))
    for solid in loaded.get("geometry", {"": loaded}).values():
        yield Piece(solid["vertices"], solid["faces"])


def _obj(data: bytes, assets: Assets, with_colors: bool) -> Iterator[Piece]:
    _check_limit(data.count(b"\nf "), MAX_SOURCE_TRIANGLES, "faces")
    # trimesh counts back from the file's last vertex, and not from the face's own line.
    if 0 <= data.find(b"\nf -") < data.rfind(b"\nv "):
        raise Refusal("it numbers the vertices of several objects backwards. Export it as GLB")
    loaded = load_obj(io.BytesIO(data), resolver=cast(Any, assets), skip_materials=not with_colors)
    for part in loaded.get("geometry", {}).values():
        polygons, visual = part["faces"], part["visual"]
        fan = [(0, corner, corner + 1) for corner in range(1, polygons.shape[1] - 1)]
        colors, texture, uv = part.get("vertex_colors") if with_colors else None, None, None
        if colors is not None and colors.max() > 1.5:
            colors = colors / 255
        if visual is not None:
            material = visual.material
            # Where there is no material, trimesh makes up a grey image, which has no format.
            if visual.uv is not None and getattr(material.image, "format", None):
                label = f"of the material {material.name!r}"
                texture, uv = assets.texture(material.image, label), visual.uv
            elif colors is None and "kd" in material.kwargs:
                colors = np.broadcast_to(material.kwargs["kd"], 3)
        yield Piece(part["vertices"], polygons[:, fan].reshape(-1, 3), colors, texture, uv)


def _gltf(data: bytes, assets: Assets, with_colors: bool) -> Iterator[Piece]:
    if data.startswith(b"glTF"):
        if len(data) < int.from_bytes(data[8:12], "little"):
            raise Refusal("it is cut short")
        end = 20 + int.from_bytes(data[12:16], "little")
        data, assets.embedded = data[20:end], data[end + 8 :]
    header = json.loads(data)
    _check_header(header)
    assets.sizes = {b.get("uri"): b.get("byteLength", 0) for b in header.get("buffers", [])}
    looks = [_look(material) for material in header.get("materials", [])]
    text = json.dumps(_plain_header(header, looks))
    loaded = load_gltf(
        io.StringIO(text), resolver=cast(Any, assets), skip_materials=not with_colors
    )

    frames: dict[str, np.ndarray] = {}
    for edge in loaded["graph"]:  # A node comes after its parent.
        matrix = frames.get(edge["frame_from"], np.eye(4)) @ edge["matrix"]
        frames[edge["frame_to"]] = matrix
        part = loaded["geometry"].get(edge.get("geometry"), {})
        if "faces" not in part:
            continue
        colors, texture, uv = part.get("vertex_colors") if with_colors else None, None, None
        factor = None
        if (visual := part.get("visual")) is not None:
            number = int(visual.material.name)
            colors, (factor, wanted) = visual.vertex_attributes.get("color"), looks[number]
            if wanted and visual.uv is not None:
                label = f"of the material {header['materials'][number].get('name', number)!r}"
                texture = assets.texture(visual.material.baseColorTexture, label)
                uv = _transformed(visual.uv, _transform(wanted))
        if colors is not None or factor is not None:
            linear = np.ones(3) if colors is None else to_float(colors)[:, :3]
            colors = linear_to_srgb(linear * (factor or [1])[:3])
        vertices = part["vertices"] @ matrix[:3, :3].T + matrix[:3, 3]
        yield Piece(vertices, part["faces"], colors, texture, uv)


def _check_header(header: Json) -> None:
    """Refuses what trimesh would misread, or would need too much memory for."""
    if int(float(header["asset"].get("version", 2))) != 2:
        raise Refusal("it is not version 2 of glTF")
    for name in header.get("extensionsRequired", []):
        if name.endswith("_compression"):
            how = "Draco" if "draco" in name else "meshopt"
            raise Refusal(f"it is compressed with {how} ({name}). Export it without compression")
    accessors, nodes = header.get("accessors", []), header.get("nodes", [])
    meshes = [mesh["primitives"] for mesh in header.get("meshes", [])]
    uses = sum(len(meshes[node["mesh"]]) if "mesh" in node else 1 for node in nodes)
    _check_limit(max(uses, sum(map(len, meshes))), MAX_PIECES, "nodes or pieces")
    if len(children := [n for node in nodes for n in node.get("children", [])]) > len({*children}):
        raise Refusal("it is damaged: a node has two parents")
    triangles = vertices = 0
    for primitive in (p for node in nodes if "mesh" in node for p in meshes[node["mesh"]]):
        attributes, mode = primitive["attributes"], primitive.get("mode", _TRIANGLES)
        used = [
            accessors[attributes[key]] for key in ("POSITION", "TEXCOORD_0") if key in attributes
        ]
        if mode == _FAN or any(a["componentType"] != _FLOAT or "sparse" in a for a in used):
            raise Refusal("it has quantized or sparse vertices, or fans. Export it without them")
        count = accessors[primitive.get("indices", attributes["POSITION"])]["count"]
        triangles += {_TRIANGLES: count // 3, _STRIP: count - 2}.get(mode, 0)
        vertices += used[0]["count"]
    _check_limit(triangles, MAX_SOURCE_TRIANGLES, "triangles")
    _check_limit(max(vertices, sum(a["count"] for a in accessors)), _MAX_VALUES, "vertex values")
    viewed = sum(view["byteLength"] for view in header.get("bufferViews", []))
    _check_limit(viewed, MAX_BYTES, "bytes of buffers")


def _look(material: Json) -> tuple[list[float] | None, Json]:
    """Returns a material's base colour and its texture, in either of glTF's ways to state them."""
    if older := material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness"):
        return older.get("diffuseFactor"), older.get("diffuseTexture", {})
    usual = material.get("pbrMetallicRoughness", {})
    return usual.get("baseColorFactor"), usual.get("baseColorTexture", {})


def _plain_header(header: Json, looks: list[tuple[Any, Json]]) -> Json:
    """Leaves trimesh one texture a material, on the one set of coordinates that it reads."""
    for primitive in (p for mesh in header.get("meshes", []) for p in mesh["primitives"]):
        texture = looks[primitive["material"]][1] if "material" in primitive else {}
        if layer := _transform(texture).get("texCoord", texture.get("texCoord")):
            primitive["attributes"]["TEXCOORD_0"] = primitive["attributes"][f"TEXCOORD_{layer}"]
    return header | {
        "buffers": [{"uri": EMBEDDED} | buffer for buffer in header.get("buffers", [])],
        "materials": [{"name": str(n), "baseColorTexture": t} for n, (_, t) in enumerate(looks)],
    }


def _transform(texture: Json) -> Json:
    return texture.get("extensions", {}).get("KHR_texture_transform", {})


def _transformed(uv: np.ndarray, transform: Json) -> np.ndarray:
    """Applies a texture's transform, in which v runs down the image."""
    sin, cos = np.sin(angle := transform.get("rotation", 0)), np.cos(angle)
    scaled = ((0, 1) + uv * (1, -1)) * transform.get("scale", 1)
    return (0, 1) + (scaled @ ((cos, -sin), (sin, cos)) + transform.get("offset", 0)) * (1, -1)
