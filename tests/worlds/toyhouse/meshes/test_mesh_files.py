import base64
import json
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from keras_intraspeech.worlds.toyhouse import ToyhouseEnv, load_objects
from keras_intraspeech.worlds.toyhouse.meshes import folder as folders
from keras_intraspeech.worlds.toyhouse.meshes import formats
from tests.shapes import BLUE, CUBE, CUBE_FACES, GREEN, RED, YELLOW, facing, quarters, sides

PICTURE = [RED, GREEN, BLUE, YELLOW]
CORNERS = np.float32([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 0, 0), (1, 1, 0), (0, 1, 0)])
BUFFER = CORNERS.tobytes() + np.float32((0, 1) + CORNERS[:, :2] * (1, -1)).tobytes()
SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
OBJ = f"mtllib card.mtl\n{SQUARE}usemtl paint\nf 1/1 2/2 3/3 4/4\n"
TOWER = trimesh.Trimesh(CUBE * (1, 2, 4), CUBE_FACES)


@pytest.fixture
def folder(tmp_path):
    """Holds a buffer and a picture. There is another picture outside it."""
    (folder := tmp_path / "toy" / "my art").mkdir(parents=True)
    picture = Image.fromarray(np.uint8(PICTURE).reshape(2, 2, 3))
    for path in (folder / "a b.png", folder.parent / "art.png", tmp_path / "private.png"):
        picture.save(path)
    (folder.parent / "card.bin").write_bytes(BUFFER)
    return folder.parent


def gltf(folder, image="art.png", buffer="card.bin", look=None, **changes):
    """Writes a square with the picture on its front."""
    header = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [
            {"primitives": [{"attributes": {"POSITION": 0, "TEXCOORD_0": 1}, "material": 0}]}
        ],
        "materials": [{"pbrMetallicRoughness": look or {"baseColorTexture": {"index": 0}}}],
        "textures": [{"source": 0}],
        "images": [{"uri": image}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": 6, "type": "VEC3"},
            {"bufferView": 0, "byteOffset": 72, "componentType": 5126, "count": 6, "type": "VEC2"},
        ],
        "bufferViews": [{"buffer": 0, "byteLength": len(BUFFER)}],
        "buffers": [{"uri": buffer, "byteLength": len(BUFFER)}],
    }
    (path := folder / "card.gltf").write_text(json.dumps(header | changes))
    return path


def obj(folder, material="map_Kd art.png", text=OBJ, encoding="utf-8"):
    (folder / "card.mtl").write_bytes(f"newmtl paint\n{material}\n".encode(encoding))
    (path := folder / "card.obj").write_bytes(text.encode(encoding))
    return path


def toy(source):
    (spec,) = load_objects(source)
    return spec


@pytest.mark.parametrize("write", [gltf, lambda folder, name: obj(folder, f"map_Kd {name}")])
@pytest.mark.parametrize(
    "name", ["./art.png", "my art/a b.png", "my art\\a b.png", "my%20art/a%20b.png"]
)
def test_a_texture_shows_the_right_way_round(folder, write, name):
    assert quarters(toy(write(folder, name))) == PICTURE


def test_data_uris_and_glb_files_need_nothing_else(folder, tmp_path):
    image, buffer = (
        "data:application/octet-stream;base64," + base64.b64encode(data).decode()
        for data in ((folder / "art.png").read_bytes(), BUFFER)
    )
    trimesh.load(gltf(folder)).export(tmp_path / "card.glb")
    assert quarters(toy(gltf(tmp_path, image, buffer))) == PICTURE
    assert quarters(toy(tmp_path / "card.glb")) == PICTURE


@pytest.mark.parametrize(
    ("transform", "shown"),
    [
        ({"offset": [0.5, 0]}, [GREEN, RED, YELLOW, BLUE]),
        ({"scale": [1, 0.4]}, [RED, GREEN, RED, GREEN]),
        ({"rotation": np.pi / 2}, [BLUE, RED, YELLOW, GREEN]),
    ],
)
def test_a_texture_may_be_moved(folder, transform, shown):
    texture = {"index": 0, "extensions": {"KHR_texture_transform": transform}}
    assert quarters(toy(gltf(folder, look={"baseColorTexture": texture}))) == shown


def test_the_base_colour_is_linear_and_tints_the_texture(folder):
    plain = toy(gltf(folder, look={"baseColorFactor": [1, 0.216, 0, 1]}))
    assert (tuple(plain.mesh.texels[:3]), plain.own_color) == ((255, 128, 0), "orange")
    look = {"baseColorFactor": [0, 1, 1, 1], "baseColorTexture": {"index": 0}}
    assert quarters(toy(gltf(folder, look=look))) == [(0, 0, 0), GREEN, BLUE, GREEN]


def test_nodes_place_their_meshes(folder):
    nodes = [
        {"mesh": 0, "scale": [2, 1, 1], "children": [1]},
        {"mesh": 0, "translation": [1, 0, 1]},
    ]
    assert sides(toy(gltf(folder, nodes=nodes))) == [1, 0.25, 0.25]


@pytest.mark.parametrize("suffix", ["glb", "obj"])
def test_vertex_colours_are_read(tmp_path, suffix):
    trimesh.Trimesh(CUBE, CUBE_FACES, vertex_colors=[BLUE] * 8).export(tmp_path / f"box.{suffix}")
    assert toy(tmp_path / f"box.{suffix}").mesh.texels == bytes(BLUE) * 12


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_an_obj_file_may_come_from_windows(folder, encoding):
    text = f"{OBJ}# Würfel für die Küche\n".replace("\n", "\r\n")
    path = obj(folder, "Kd 0 0 0\r\nmap_Kd -s 1 1 1 -clamp on art.png", text, encoding)
    assert quarters(toy(path)) == PICTURE


def test_an_obj_file_takes_the_drawn_colour_without_its_materials(folder):
    assert toy(path := obj(folder, "Kd 0 0 1")).own_color == "blue"
    (folder / "card.mtl").unlink()
    with pytest.warns(UserWarning, match="'card.mtl' is missing"):
        assert quarters(toy(path)) == [(0, 255, 255)] * 4


@pytest.mark.parametrize("kind", ["stl", "stl_ascii"])
def test_an_stl_file_has_z_up_unless_the_entry_says_otherwise(tmp_path, kind):
    TOWER.export(path := tmp_path / "My Tower (2).STL", kind)
    assert (toy(path).name, sides(toy(path)), toy(path).has_main_color) == (
        "tower",
        [0.25, 1, 0.5],
        True,
    )
    entry = {"name": "slab", "mesh": path.name, "up": "Y", "color": "red"}
    (tmp_path / "toys.json").write_text(json.dumps(entry))
    slab = toy(tmp_path / "toys.json")
    assert (sides(slab), slab.own_color) == ([0.25, 0.5, 1], "red")


@pytest.mark.parametrize(
    ("stem", "name"),
    [
        ("food_burger", "burger"),
        ("pan_A", "pan"),
        ("WaterBottle", "bottle"),
        ("vase-v2 final - Copy", "vase"),
        ("scan01", "scan"),
        ("Ba\u0308r", "bär"),
    ],
)
def test_a_toy_is_named_after_its_file(tmp_path, stem, name):
    TOWER.export(tmp_path / f"{stem}.stl")
    assert toy(tmp_path / f"{stem}.stl").name == name


@pytest.mark.parametrize(("stem", "fault"), [("0042", "no word"), ("Duck", "'duck' is a built-in")])
def test_a_file_with_no_usable_name_says_what_to_do(tmp_path, stem, fault):
    TOWER.export(path := tmp_path / f"{stem}.stl")
    with pytest.raises(ValueError, match=f'{fault}.*Rename the file.*"mesh": "{stem}.stl"'):
        ToyhouseEnv(extra_objects=path)


def test_a_file_is_read_again_only_after_a_change(folder):
    path = gltf(folder)
    assert toy(path).mesh is toy(path).mesh
    Image.new("RGB", (64, 64), BLUE).save(folder / "art.png")
    assert quarters(toy(path)) == [BLUE] * 4


def test_a_missing_file_is_named(folder):
    for write in (
        lambda: gltf(folder, image="gone.x"),
        lambda: gltf(folder, buffer="gone.x"),
        lambda: obj(folder, "map_Kd gone.x"),
    ):
        with pytest.raises(ValueError, match=r"card\.\w+: it needs the file 'gone.x'"):
            toy(write())
    assert toy({"name": "card", "mesh": gltf(folder, "gone.x"), "color": "main"}).has_main_color
    with pytest.raises(ValueError, match=r"object 1 \(card\), .*gone.glb: there is no such file"):
        toy({"name": "card", "mesh": folder / "gone.glb"})


@pytest.mark.parametrize(
    "name",
    [
        "../private.png",
        "..\\private.png",
        "%2E%2E/private.png",
        "{}/private.png",
        "file://{}/private.png",
        "C:\\private.png",
        "link.png",
        "up/private.png",
    ],
)
def test_nothing_outside_the_folder_is_read(folder, tmp_path, name):
    (folder / "link.png").symlink_to(tmp_path / "private.png")
    (folder / "up").symlink_to(tmp_path)
    name = name.format(tmp_path)
    for write in (
        lambda: gltf(folder, image=name),
        lambda: gltf(folder, buffer=name),
        lambda: obj(folder, f"map_Kd {name}"),
        lambda: obj(folder, text=OBJ.replace("card.mtl", name)),
    ):
        with pytest.raises(ValueError, match="outside its folder"):
            toy(write())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"extensionsRequired": ["KHR_draco_mesh_compression"]}, "compressed with Draco"),
        ({"asset": {"version": "1.0"}}, "not version 2"),
        ({"buffer": "art.png"}, "buffer 'art.png' is cut short"),
        ({"image": "card.bin"}, "must be a PNG"),
        ({"nodes": [{"mesh": 0}] * 10_001}, "10,001 nodes or pieces, and the limit is 10,000"),
        ({"nodes": [{"mesh": 7}]}, "damaged"),
        ({"meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "mode": 0}]}]}, "Points"),
        ({"accessors": [{"componentType": 5123, "count": 6}] * 2}, "quantized"),
        (
            {"accessors": [{"componentType": 5126, "count": 3 * 10**9}] * 2},
            "1,000,000,000 triangles, and the limit is 1,000,000",
        ),
    ],
)
def test_a_gltf_file_that_cannot_be_drawn_is_refused(folder, changes, message):
    with pytest.raises(ValueError, match=f"card.gltf: .*{message}"):
        toy(gltf(folder, **changes))


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("box.stl", TOWER.export(file_type="stl")[:-9], "cut short"),
        ("box.glb", TOWER.export(file_type="glb")[:-9], "cut short"),
        ("box.gltf", b"<html>", "damaged, or not GLTF"),
        ("box.obj", b"", "no triangle"),
        ("box.obj", SQUARE.encode(), "Points"),
        ("box.obj", f"{SQUARE}f 1 2 9\n".encode(), "damaged"),
        ("box.obj", f"{SQUARE}f -1 -2 -3\n".encode() * 2, "backwards"),
        ("box.fbx", b"", "must end in one of .gltf, .glb, .obj, .stl"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        toy({"name": "box", "mesh": tmp_path / name})


def test_limits_are_stated(folder, monkeypatch):
    Image.new("1", (8193, 1)).save(folder / "wide.png")
    with pytest.raises(ValueError, match="limit of 8,192 pixels a side"):
        toy(obj(folder, "map_Kd wide.png"))
    with open(folder / "card.bin", "ab") as file:
        file.truncate(folders.MAX_BYTES)
    with pytest.raises(ValueError, match="limit of 200 MB"):
        toy(gltf(folder))
    monkeypatch.setattr(formats, "MAX_SOURCE_TRIANGLES", 11)
    for name, kind in (
        ("aa.stl", "stl"),
        ("bb.stl", "stl_ascii"),
        ("cc.obj", "obj"),
        ("dd.glb", "glb"),
    ):
        TOWER.export(folder / name, kind)
        with pytest.raises(ValueError, match=r"it has 12 \w+, and the limit is 11"):
            toy(folder / name)


def test_the_example_is_a_green_cactus():
    cactus = toy(Path(__file__).parents[4] / "examples" / "cactus.glb")
    assert (cactus.name, cactus.own_color, cactus.height) == ("cactus", "green", 1)


def test_other_peoples_meshes_are_read(shared_data):
    toys = [toy(path) for path in (shared_data / "meshes").glob("*.gltf")]
    assert {spec.name: spec.own_color if spec.has_color else None for spec in toys} == {
        **dict.fromkeys(["burger", "carrot", "cheese", "stool"], "orange"),
        **dict.fromkeys(["ham", "ketchup", "tomato"], "red"),
        **dict.fromkeys(["pan", "pot"]),
        "bowl": "white",
    }
    a, b = (facing(toy(shared_data / "meshes" / f"food_burger.{end}")) for end in ("gltf", "obj"))
    assert abs(a.image.astype(int) - b.image)[a.ids == 0].mean() < 2


def test_a_path_of_the_exporters_machine_finds_its_file_beside_the_mesh(folder):
    expected = toy(obj(folder, "map_Kd art.png")).mesh.stored()
    assert toy(obj(folder, r"map_Kd C:\Users\me\art.png")).mesh.stored() == expected


def test_padding_after_a_binary_stl_and_a_size_in_its_name_change_nothing(tmp_path):
    (tmp_path / "tower.stl").write_bytes(data := TOWER.export(file_type="stl"))
    (tmp_path / "tower_large.stl").write_bytes(data + b"\n")
    (plain,), (padded,) = (load_objects(tmp_path / f"{n}.stl") for n in ("tower", "tower_large"))
    assert (padded.name, padded.mesh.stored()) == ("tower", plain.mesh.stored())


def test_a_mesh_in_another_format_is_told_which_are_read(tmp_path):
    TOWER.export(tmp_path / "tower.ply")
    with pytest.raises(ValueError, match="must end in one of .gltf, .glb, .obj, .stl"):
        load_objects(tmp_path / "tower.ply")
