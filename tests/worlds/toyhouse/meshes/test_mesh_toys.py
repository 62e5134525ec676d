import copy
import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import trimesh

from keras_intraspeech.worlds.toyhouse import (
    GOALS,
    ToyhouseEnv,
    dump_objects,
    load_objects,
    mesh_toy,
)
from keras_intraspeech.worlds.toyhouse.meshes.mesh import MAX_TRIANGLES, Mesh
from keras_intraspeech.worlds.toyhouse.objects import RGB, ObjectSpec, Part, decode_objects
from keras_intraspeech.worlds.toyhouse.renderer import Renderer
from keras_intraspeech.worlds.toyhouse.scene import House, Pose, Thing
from keras_intraspeech.worlds.toyhouse.strangers import random_toys
from tests.shapes import BLUE, CUBE, CUBE_FACES, GREEN, RED, ROOM, facing, quarters, sides


def crate(rgb=None):
    return mesh_toy("crate", CUBE, CUBE_FACES, face_colors=rgb and [rgb] * 12)


@pytest.mark.parametrize(
    ("place", "held"),
    [((0.3, 0, 2), None), ((0.1, 0.6, 0.48), None), ((0.5, 0.6, 0.3), None), ((0, 0, 2), 0)],
    ids=["on-the-floor", "close", "beside-the-eye", "held"],
)
def test_a_cube_of_triangles_looks_like_a_box(place, held):
    box = ObjectSpec("crate", (Part("box", (0, 0.5, 0), (1, 1, 1)),))
    house = House(
        [ROOM], [], [Thing(0, "crate", "red", *place, 25, (0.62,) * 3)], Pose(0, 0, 0), held
    )
    renderers = [Renderer({"crate": spec}) for spec in (crate(), box)]
    ours, theirs = (renderer.draw(house) for renderer in renderers)
    assert theirs.pixels[0] > 200
    assert (abs(ours.image.astype(int) - theirs.image).max(-1) > 1).sum() < 0.02 * theirs.pixels[0]
    same = ours.ids == theirs.ids
    np.testing.assert_allclose(ours.depth[same], theirs.depth[same], atol=2e-3)


def test_a_mesh_shows_from_above():
    house = House([ROOM], [], [Thing(0, "crate", "red", 2, 0, 2, 0, (1, 1, 1))], Pose(0, 0, 0))
    plan = Renderer({"crate": crate(BLUE)}).top_down(house, 170).astype(int)
    assert (plan[..., 2] - plan[..., 0] > 150).sum() == pytest.approx(20 * 20, rel=0.11)


def test_meshes_change_no_frame_that_shows_none():
    plain, other = ToyhouseEnv(), ToyhouseEnv(extra_objects=crate())
    plain.reset(seed=0)
    for _ in range(10):
        image = plain.wander()[0]["image"]
        np.testing.assert_array_equal(other.setting.renderer.draw(plain.world.house).image, image)


@pytest.mark.parametrize(("up", "top"), {"-x": 0, "x": 1, "-y": 2, "y": 3, "-z": 4, "z": 5}.items())
def test_the_upward_axis_ends_on_top_and_nothing_is_mirrored(up, top):
    corners = mesh_toy("crate", CUBE * 7 + 1e6, CUBE_FACES, up=up).mesh.steps / 65535
    assert (corners[2 * top : 2 * top + 2, :, 1] == 1).all()
    # Right-handed axes turn into the house's left-handed ones, which flips every volume's sign.
    before, after = np.linalg.det(CUBE[CUBE_FACES] - 0.5), np.linalg.det(corners - 0.5)
    np.testing.assert_allclose(after, -before)


def test_stray_and_broken_vertices_do_not_count():
    vertices = [*CUBE * (1, 4, 2), (np.nan, 0, 0), (np.inf, 0, 0), (90, 90, 90)]
    toy = mesh_toy("tower", vertices, [*CUBE_FACES, (0, 1, 8), (0, 1, 9), (0, 10, 10)])
    assert (len(toy.mesh), sides(toy), toy.height) == (12, [0.25, 1, 0.5], 1)


def test_a_flat_mesh_shows_on_the_floor():
    assert facing(mesh_toy("mat", CUBE, CUBE_FACES[4:6])).pixels[0] > 300


def test_vertex_colours_blend_across_a_face():
    toy = mesh_toy("card", CUBE, CUBE_FACES[10:], vertex_colors=[RED] * 4 + [BLUE] * 4)
    assert quarters(toy) == [RED, BLUE, RED, BLUE]


def test_a_scan_is_simplified_and_keeps_its_shape_and_colours():
    ball = trimesh.creation.icosphere(5)
    colors = np.where(ball.triangles_center[:, 1:2] > 0.3, GREEN, RED)
    toy = mesh_toy("scan", ball.vertices, ball.faces, face_colors=colors)
    assert (len(ball.faces), len(toy.mesh)) == (20480, 2000)
    radii = np.linalg.norm(toy.mesh.steps / 65535 - 0.5, axis=-1)
    assert abs(radii - 0.5).max() < 0.01
    assert quarters(toy) == [GREEN, GREEN, RED, RED]


def test_slivers_are_simplified_too():
    rod = trimesh.creation.cylinder(0.25, 1, sections=3000)
    toy = mesh_toy("rod", rod.vertices, rod.faces, up="z")
    assert len(toy.mesh) <= 2000
    assert sides(toy) == pytest.approx([0.5, 1, 0.5], abs=0.02)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"vertices": CUBE[:, :2]}, "'vertices' must be rows of 3 numbers"),
        ({"vertices": CUBE * 0}, "no triangle with an area"),
        ({"faces": CUBE_FACES / 1}, "'faces' must be rows of 3 whole numbers"),
        ({"faces": CUBE_FACES + 1}, "not among its 8"),
        ({"faces": CUBE_FACES - 1}, "not among its 8"),
        ({"vertex_colors": [RED] * 12}, "'vertex_colors' must be 8 colours"),
        ({"vertex_colors": [RED] * 8, "face_colors": [RED] * 12}, "not both"),
        ({"up": "w"}, "unknown axis 'w'"),
    ],
)
def test_bad_arrays_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        mesh_toy("crate", **{"vertices": CUBE, "faces": CUBE_FACES} | change)


@pytest.mark.parametrize("name", RGB)
def test_each_colour_gets_its_own_name(name):
    assert (crate(RGB[name]).own_color, crate(RGB[name]).has_color) == (name, True)


def test_a_hidden_surface_has_no_say_in_the_colour():
    shells = [CUBE * size + (1 - size) / 2 for size in (1, 0.85, 0.8, 0.75)]
    faces = np.concatenate([CUBE_FACES + 8 * n for n in range(4)])
    colors = [GREEN] * 12 + [RED] * 36
    assert mesh_toy("box", np.concatenate(shells), faces, face_colors=colors).own_color == "green"


@pytest.mark.parametrize("task", GOALS)
def test_the_expert_wins_every_task_and_the_colour_is_true(task):
    env = ToyhouseEnv(extra_objects=crate(GREEN))
    aims = [{"target": "crate"}] + [{"destination": "crate"}] * (task in ("put_on", "put_near"))
    for seed, aim in enumerate(aims * 2):
        _, info = env.reset(seed=seed, options={"task": task, **aim})
        for _ in range(300):
            *_, terminated, _, info = env.step(env.expert_action())
            if terminated:
                break
        assert info["success"]
        assert {toy.color for toy in env.world.find("crate")} <= {"green"}


@pytest.mark.parametrize(
    ("rgb", "spoken", "answer"),
    [
        (None, "blue", "blue"),
        (GREEN, "green", "green"),
        ((110, 70, 40), None, "orange"),
        ((100, 100, 105), None, "black"),
    ],
)
def test_only_a_true_colour_is_spoken_of(rgb, spoken, answer):
    env, rng = ToyhouseEnv(extra_objects=crate(rgb)), np.random.default_rng(0)
    toy = {"kind": "crate", "color": "blue", "position": [2.5, 0, 3]}
    scene = {"objects": [toy], "agent": {"x": 2.5, "z": 1, "heading": 0}}
    _, info = env.reset(seed=0, options={"task": "ask_color", "target": "crate", "scene": scene})
    words = {word for _ in range(20) for word in env.caption(rng, "crate").split()}
    assert words & set(RGB) == {spoken} - {None}
    assert info["objects"][0]["color"] == spoken
    assert env.step({"move": 0, "text": answer})[1] == 1


def test_toys_are_stored_and_read_back(tmp_path):
    toys = crate(), replace(crate(RED), name="brick"), *random_toys(np.random.default_rng(0), 2)
    (path := tmp_path / "toys.json").write_text(json.dumps(dump_objects(toys)))
    assert load_objects(path) == load_objects(decode_objects(path.read_bytes(), "Toys")) == toys


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"corners": "not base 64!"}, "'corners' are damaged"),
        ({"corners": crate(RED).mesh.stored()["patches"]}, "not whole triangles"),
        ({"texels": crate().mesh.stored()["texels"]}, "'texels' do not match"),
        ({"color": "main"}, "'patches' do not match"),
        ({"color": "mauve"}, "'color' is not one of"),
    ],
)
def test_a_damaged_stored_mesh_is_refused(change, message):
    with pytest.raises(ValueError, match=rf"object 1 \(crate\), stored mesh: .*{message}"):
        load_objects({"name": "crate", "mesh": crate(RED).mesh.stored() | change})


def test_a_stored_mesh_has_a_limit():
    full = Mesh(bytes(18 * MAX_TRIANGLES))
    object.__setattr__(full, "corners", full.corners * 100)
    with pytest.raises(ValueError, match="limit of 4,096 triangles"):
        load_objects({"name": "crate", "mesh": full.stored()})


@pytest.mark.parametrize("text", ['{"name": "a", "mesh": "a.glb"}', '[{" Mesh": "a.glb"}]'])
def test_someone_elses_json_cannot_name_a_file(text):
    with pytest.raises(ValueError, match="The toy: a mesh file cannot be named here"):
        decode_objects(text.encode(), "The toy")


def test_copies_share_the_mesh_and_show_the_same():
    env = ToyhouseEnv(extra_objects=crate(RED))
    env.reset(seed=1, options={"task": "lift", "target": "crate"})
    twin, restored = copy.deepcopy(env), ToyhouseEnv(extra_objects=dump_objects([crate(RED)]))
    restored.set_state(json.loads(json.dumps(env.get_state())))
    assert twin.setting.specs["crate"].mesh is env.setting.specs["crate"].mesh
    assert twin.setting.renderer is env.setting.renderer
    for other in (twin, restored, pickle.loads(pickle.dumps(env))):
        np.testing.assert_array_equal(other.top_down(64), env.top_down(64))
