from pathlib import Path

import pytest
from PIL import Image

import keras_intraspeech as kis
from keras_intraspeech.models import ProgramAgentBackbone

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("untrained")
    kis.ProgramAgent(ProgramAgentBackbone()).save_to_preset(folder)
    return folder


def test_an_untrained_agent_completes_nothing_and_its_trace_says_why(run, untrained):
    ran = run("run", EXAMPLES / "mine.prog", "--preset", untrained, "--episodes", 3, "--json")
    assert ran.json["success_rate"] == 0
    for episode in ran.json["episodes"]:
        assert episode["trace"][0]["text"] == "while env[Iron] > 0:"
        assert episode["trace"][-1]["outcome"] == "failed: not done in 40 steps"
        assert episode["start"]["inventory"] == episode["end"]["inventory"]


def test_worlds_in_which_a_loop_would_not_end_are_passed_over_aloud(run, untrained):
    Path("a.prog").write_text("while is_there[River]: goto(1, 1)")
    ran = run("run", "a.prog", "--preset", untrained, "--episodes", 8, "--json")
    assert "River" not in str([episode["start"] for episode in ran.json["episodes"]])
    assert "Passed over" in ran.err and "its budget of 2,000 lines" in ran.err


def test_the_shipped_agent_takes_the_branches_that_its_world_calls_for(run):
    ran = run("run", EXAMPLES / "mine.prog", "--episodes=40", "--gif=a.gif", "--json")
    assert ran.json["success_rate"] >= 0.9
    for episode in (each for each in ran.json["episodes"] if each["success"]):
        things = [thing for row in episode["start"]["map"] for cell in row for thing in cell]
        assert episode["subtasks"].count("mine(Iron)") == things.count("Iron")
        assert ("build_bridge()" in episode["subtasks"]) == ("River" in things)
        assert episode["end"]["position"] == [1, 1]
    assert Image.open("a.gif").n_frames > 5


def test_the_shipped_agent_is_scored_on_both_sets(run):
    tasks = run("evaluate", "program_agent_gridcraft", "--episodes=30", "--json").json["tasks"]
    assert list(tasks) == ["test", "long"]
    assert all(len(t["episodes"]) == 30 and t["success_rate"] >= 0.9 for t in tasks.values())


def test_the_shipped_agent_tidies_toys_that_it_only_heard_of(run):
    ran = run(
        "run",
        EXAMPLES / "tidy.prog",
        "--world",
        "toyhouse",
        "--episodes=6",
        "--gif=a.gif",
        "--json",
    )
    firsts = {episode["subtasks"][0] for episode in ran.json["episodes"] if episode["success"]}
    assert firsts == {"put_on(drum, table)", "go(ball)"}
    assert Image.open("a.gif").n_frames > 10


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("mine(Irn)", [], ["a.prog", "line 1, column 6", "'Iron'"]),
        ("while env[Iron] >= 0: goto(1, 1)", [], ["does not end", "2,000 lines"]),
        ("mine(Iron)", ["--rooms", 2], ["--world toyhouse"]),
        ("mine(Iron)", ["--world", "toyhous"], ["Did you mean 'toyhouse'"]),
        ("mine(Iron)", ["--world", "toyhouse"], ["needs Agent"]),
        ("mine(Iron)", ["--gif", "a.prog"], ["one of the inputs"]),
    ],
)
def test_bad_input_is_named(run, untrained, text, options, words):
    Path("a.prog").write_text(text)
    assert run("run", "a.prog", "--preset", untrained, *options).refused(*words)
    assert Path("a.prog").read_text() == text


def test_a_film_replaces_only_an_earlier_film(run, untrained, mushroom):
    Path("a.prog").write_text("goto(1, 1)")
    Path("labels.csv").write_text("mine")
    film = "run", "a.prog", "--preset", untrained, "--gif"
    assert run(*film, "labels.csv").refused("Will not replace labels.csv", "--overwrite")
    assert Path("labels.csv").read_text() == "mine"
    ran = run("run", "a.prog", "--world", "toyhouse", "--objects", mushroom, "--gif", mushroom)
    assert ran.refused("one of the inputs") and "mushroom" in mushroom.read_text()
    assert run(*film, "labels.csv", "--overwrite").status == run(*film, "labels.csv").status == 0
    assert Image.open("labels.csv").format == "GIF"


def test_only_a_toyhouse_program_is_told_of_toyhouse(run):
    assert run("run", EXAMPLES / "tidy.prog").refused("line 3", "add --world toyhouse")
    Path("a.prog").write_text("mine(Irn)")
    assert "toyhouse" not in run("run", "a.prog").err
