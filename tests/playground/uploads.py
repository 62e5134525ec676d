"""Mesh files for a visitor to upload."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

CACTUS = Path(__file__).parents[2] / "examples" / "cactus.glb"


def textured(folder, name):
    """Writes a green triangle as glTF or OBJ, which names its texture in a folder of its own."""
    Image.new("RGB", (2, 2), (35, 175, 50)).save(texture := folder / "green (1).png")
    if name.endswith(".obj"):
        (second := folder / "a.mtl").write_text(f"newmtl m\nmap_Kd textures\\{texture.name}\n")
        text = "mtllib a.mtl\nusemtl m\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1\n"
    else:
        numbers = np.array([0, 0, 0, 1, 0, 0, 0, 1, 0, *[0] * 6], "<f4")
        (second := folder / "a.bin").write_bytes(numbers.tobytes())
        floats = {"componentType": 5126, "count": 3}
        triangle = {"attributes": {"POSITION": 0, "TEXCOORD_0": 1}, "material": 0}
        scene = {
            "asset": {"version": "2.0"},
            "scenes": [{"nodes": [0]}],
            "nodes": [{"mesh": 0}],
            "meshes": [{"primitives": [triangle]}],
            "accessors": [
                {"bufferView": 0, "type": "VEC3", **floats},
                {"bufferView": 0, "type": "VEC2", "byteOffset": 36, **floats},
            ],
            "bufferViews": [{"buffer": 0, "byteLength": 60}],
            "buffers": [{"uri": "a.bin", "byteLength": 60}],
            "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
            "textures": [{"source": 0}],
            "images": [{"uri": f"textures/{texture.name}"}],
        }
        text = json.dumps(scene)
    (folder / name).write_text(text)
    return [str(path) for path in (folder / name, second, texture)]
