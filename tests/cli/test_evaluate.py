import shutil
from pathlib import Path

import pytest
from PIL import Image

import keras_intraspeech as kis
from keras_intraspeech.recipes.scoring import score_agent, score_captioner
from keras_intraspeech.worlds.toyhouse import GOALS, ToyhouseEnv
from tests import tiny


def test_the_expert_wins_the_default_tasks(run):
    tasks = run("evaluate", "expert", "--episodes", 4, "--json").json["tasks"]
    assert list(tasks) == ["go", "lift", "ask_color"]
    for score in tasks.values():
        assert score["episodes"] == [{"seed": seed, "success": True} for seed in range(4)]
        assert (score["success_rate"], score["high"]) == (1, 1)
        assert score["low"] == pytest.approx(4 / (4 + 1.96**2), abs=1e-3)


def test_a_users_toy_is_reported_beside_its_decoy(run, mushroom):
    options = ["--objects", mushroom, "--target", "Mushroom", "--task", "LIFT", "--episodes", 3]
    row = run("evaluate", "expert", *options).out.splitlines()[2].split()
    assert (row[:2], row[-2:]) == (["lift", "1.00"], ["of", "3"])


def test_another_seed_plays_other_test_houses(run):
    def seeds(seed):
        ran = run("evaluate", "random", "--task", "go", "--episodes", 2, "--seed", seed, "--json")
        return {episode["seed"] for episode in ran.json["tasks"]["go"]["episodes"]}

    assert len(seeds(0) | seeds(1)) == 4


def test_an_agent_scores_as_it_does_in_python(run, zoo):
    options = ["--task", "ask_color", "--target", "drum", "--episodes", 3, "--json"]
    ran = run("evaluate", zoo / "agent", *options)
    reported = ran.json["tasks"]["ask_color"]
    assert "never taught" not in ran.err
    agent, options = kis.Agent.from_preset(zoo / "agent"), {"task": "ask_color", "target": "drum"}
    expected = kis.evaluate(agent, ToyhouseEnv(), 3, options=options).as_dict()
    assert reported == {**expected, "chance_floor": pytest.approx(0.1), "right_of_two": None}


def test_a_trained_preset_is_scored_on_the_kinds_that_its_run_held_out(run, zoo, tmp_path):
    folder = shutil.copytree(zoo / "captioner", tmp_path / "captioner")
    (folder / "run").mkdir()
    (folder / "run" / "settings.json").write_text('{"held_out": "duck"}')
    figures = run("evaluate", folder, "--frames", 2, "--json").json["captions"]
    assert "duck_recall" in figures and "drum_recall" not in figures
    assert {figure["low"] for figure in figures.values()} == {None}
    assert "interval" not in run("evaluate", folder, "--frames", 2).out
    (folder / "run" / "settings.json").write_text("[")
    assert run("evaluate", folder, "--frames", 2).refused("settings.json is damaged")


def test_all_tasks_are_played_and_their_mean_is_given(run):
    options = ["evaluate", "random", "--task", "ALL", "--episodes", 2]
    report = run(*options, "--json").json
    rates = [score["success_rate"] for score in report["tasks"].values()]
    assert list(report["tasks"]) == list(GOALS)
    assert 0 < report["mean"] == pytest.approx(sum(rates) / 10)
    assert run(*options).out.splitlines()[12].split()[:4] == [
        "Mean",
        "of",
        "10",
        f"{report['mean']:.2f}",
    ]


def test_the_options_reach_the_houses(run, monkeypatch):
    heard = []

    def listening(*arguments, **options):
        scores = score_agent(*arguments, **options)
        heard.extend((options["wordings"], e.info) for s in scores.values() for e in s.episodes)
        return scores

    monkeypatch.setattr("keras_intraspeech.recipes.scoring.score_agent", listening)
    options = ["--destination", "Drum", "--wordings", "held_out", "--rooms", 3, "--episodes", 1]
    ran = run("evaluate", "expert", "--task", "all", *options, *["--present", "ball"] * 4, "--json")
    assert list(ran.json["tasks"]) == ["put_on", "put_near"]
    assert ran.json["tasks"]["put_on"]["right_of_two"]["count"] == 1
    assert ran.err.count("Leaving out") == 8
    assert len(heard) == 2
    for wordings, info in heard:
        assert (wordings, info["destination"]) == ("held_out", "drum")
        assert sum(thing["kind"] == "ball" for thing in info["objects"]) >= 4
        assert len({thing["room"] for thing in info["objects"]}) == 3


@pytest.mark.parametrize(
    "preset, tasks",
    [
        ("agent", ["go", "lift", "ask_color"]),
        pytest.param("grounded_agent", list(GOALS), marks=pytest.mark.slow),
    ],
)
def test_an_agent_plays_its_own_tasks_even_about_an_untaught_word(
    run, zoo, mushroom, monkeypatch, preset, tasks
):
    monkeypatch.setattr("keras_intraspeech.worlds.toyhouse.env.STEPS_PER_ROOM", 1)
    options = ["--objects", mushroom, "--target", "mushroom", "--episodes", 1, "--json"]
    ran = run("evaluate", zoo / preset, *options)
    assert list(ran.json["tasks"]) == tasks
    assert ran.err.count("never taught the word 'mushroom'") == 1


def test_a_captioner_gets_caption_figures(run, zoo):
    report = run("evaluate", zoo / "captioner", "--frames", 40, "--target", "ball", "--json").json
    captioner = kis.Captioner.from_preset(zoo / "captioner")
    expected = score_captioner(captioner, ToyhouseEnv(), frames=40, words=["ball"])
    assert report["captions"] == {name: share.as_dict() for name, share in expected.items()}
    assert report["captions"]["ball_recall_any"]["count"] > 0


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["expert", "--task", "lfit"], "Did you mean 'lift'"),
        (["expert", "--task", "free"], "no goal"),
        (["expert", "--target", "drun"], "Did you mean 'drum'"),
        (["expert", "--episodes", 0], "--episodes"),
        (["expert", "--episodes", 10**9], "10000"),
        (["expert", "--frames", 5], "--episodes"),
        (["expert", "--rooms", 4], "--rooms"),
        (["expert", "--task", "take_to_room", "--rooms", 1], "more rooms"),
        (["expert", "--task", "lift", "--destination", "drum"], "no 'destination'"),
        (["expert", "--destination", "drum"], "no 'destination'"),
        (["expert", "--task", "all", "--destination", "tabel"], "Did you mean 'table'"),
        (["expert", "--present", "tedy"], "Did you mean 'teddy'"),
        (["expert", "--wordings", "heldout"], "Did you mean 'held_out'"),
        (["{}/captioner", "--present", "drum"], "takes no --present"),
        (["exprt"], "Did you mean 'expert'"),
        (["{}/prior"], "class LanguagePrior"),
        (["{}/captioner", "--task", "go"], "--frames"),
        (["{}/foreign_agent"], "7 moves"),
    ],
)
def test_options_that_do_not_fit_are_refused(run, zoo, arguments, cause):
    assert run("evaluate", *(str(a).format(zoo) for a in arguments)).refused(cause)


def test_an_agent_for_babyai_plays_there(run):
    tasks = run("evaluate", "agent_babyai", "--target=purple", "--episodes=30", "--json").json[
        "tasks"
    ]
    assert list(tasks) == ["GoToLocal", "PickupDist"]
    assert min(score["success_rate"] for score in tasks.values()) > 0.8
    assert run("evaluate", "agent_babyai", "--rooms=2").refused("BabyAI takes no --rooms")
    assert run("evaluate", "agent_toyhouse", "--world=babyai").refused("7 moves")
    assert "GoToLocal" in run("evaluate", "expert", "--world=BabyAI", "--episodes=2").out


TABLE = """image,caption,split
0.png,A red ball.,val
0,Something round,val
1.png,A green ball.,val
2.png,A white ball.,train
3.png,,test
"""


@pytest.fixture(scope="module")
def preset():
    """A tiny captioner that says "a red ball" and so on."""
    return Path(__file__).parents[1] / "compatibility/format_1/preset"


@pytest.fixture
def evaluate(run, preset):
    Path("photos").mkdir()
    for number, pixels in enumerate(tiny.pictures(4)[0]):
        Image.fromarray(pixels).save(f"photos/{number}.png")
    Path("all.csv").write_text(TABLE)
    return lambda *more: run("evaluate", preset, "--captions", "all.csv", *more)


def test_it_scores_the_held_out_split_as_caption_and_score_do(evaluate, run, preset):
    ran = evaluate("--images", "photos", "--json")
    assert "the split 'val'" in ran.err
    assert (ran.json["split"], ran.json["images"], ran.json["rouge_l"]) == ("val", 2, 1)
    run("caption", "photos", "--preset", preset, "--out", "said.csv")
    Path("all.csv").write_text(TABLE.replace("\n0,", "\n0.png,"))
    files = "--references", "all.csv", "--candidates", "said.csv"
    assert run("score", *files, "--split", "val", "--json").json["cider"] == ran.json["cider"] > 0


def test_a_named_split_and_named_columns(evaluate):
    Path("all.csv").write_text(TABLE.replace("image,caption", "shot,words"))
    ran = evaluate("--split", "Train", "--image-column", "shot", "--text-column", "words", "--json")
    assert (ran.json["split"], ran.json["rouge_l"]) == ("train", pytest.approx(2 / 3))


def test_a_broken_image_is_named_and_the_rest_are_scored(evaluate):
    Path("photos/0.png").write_text("not a picture")
    ran = evaluate()
    assert ran.status == 2 and "On 1 image" in ran.out
    assert "Scored only 1 of 2 images" in ran.err and "0.png" in ran.err


def test_bad_captions_are_refused(evaluate, run, preset):
    assert evaluate("--split", "test").refused("Every caption", "'test'")
    assert evaluate("--episodes", 3).refused("takes no --episodes")
    assert run("evaluate", preset, "--text-column", "x").refused("--captions", "--text-column")
    Path("photos/1.png").unlink()
    assert evaluate().refused("missing", "1.png")


def test_the_agent_is_given_the_users_own_words(run):
    def success(text):
        options = ["--task", "lift", "--target", "drum", "--episodes", 4, "--instruction", text]
        return run("evaluate", "agent_toyhouse", *options, "--json").json["mean"]

    assert success("Grab the {color} {target}!") > 0.5
    assert success("grab the teddy") == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--instruction", "lift the {target}"], "needs one --task"),
        (["--task", "lift", "--instruction", "lift it"], "Write {target}"),
        (["--task", "lift", "--instruction", "{target} {toy}"], "has no {toy}"),
    ],
)
def test_an_instruction_that_cannot_be_judged_is_refused(run, options, words):
    assert run("evaluate", "expert", *options).refused(words)
