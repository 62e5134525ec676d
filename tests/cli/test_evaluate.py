import pytest

import keras_intraspeech as kis
from keras_intraspeech.recipes.scoring import score_captioner
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv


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
    reported = run("evaluate", zoo / "agent", *options).json["tasks"]["ask_color"]
    agent, options = kis.Agent.from_preset(zoo / "agent"), {"task": "ask_color", "target": "drum"}
    expected = kis.evaluate(agent, ToyhouseEnv(), 3, options=options).as_dict()
    assert reported == {**expected, "chance_floor": pytest.approx(0.1), "right_of_two": None}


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
        (["exprt"], "Did you mean 'expert'"),
        (["{}/prior"], "class LanguagePrior"),
        (["{}/captioner", "--task", "go"], "--frames"),
        (["{}/foreign_agent"], "7 moves"),
    ],
)
def test_bad_input_is_refused(run, zoo, arguments, cause):
    assert run("evaluate", *(str(a).format(zoo) for a in arguments)).refused(cause)
