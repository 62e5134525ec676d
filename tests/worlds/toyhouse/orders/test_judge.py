import pytest

from keras_intraspeech.worlds.toyhouse import ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.orders.guide import DONE, EMPTY_HANDED, NOT_FOUND, Guide
from keras_intraspeech.worlds.toyhouse.orders.judge import FollowSteps
from keras_intraspeech.worlds.toyhouse.orders.steps import Step
from keras_intraspeech.worlds.toyhouse.world import Event


def verdict(asked, done=None, seed=0, rooms=1):
    """Lets the guide do `done`, and returns True or the reason why that is not what was asked."""
    env = ToyhouseEnv(rooms)
    options = {"task": "put_near", "target": "duck", "destination": "bus", "present": ["table"]}
    env.reset(seed=seed, options=options)
    fields = dict(hue=env.world.find("duck")[0].color, room=env.world.house.rooms[-1].name)
    env.instruct(FollowSteps(*asked.format(**fields).split(", ")))
    guide = Guide(env.world)
    for step in map(Step.read, (done or asked).format(**fields).split(", ")):
        guide.begin(step)
        while (advice := guide.advice())["text"] != DONE:
            guide.notice([step.name])
            said = advice["text"].replace(NOT_FOUND, f"i cannot find the {step.name}")
            said = said.replace(EMPTY_HANDED, "i am not holding anything")
            said = ("yes" if said == step.expected else "no") if said and step.expected else said
            held = env.world.held
            _, _, ended, is_late, info = env.step({**advice, "text": said})
            if ended or is_late:
                return info["success"] or env.task.memory["reason"]
            if said:
                break
            move = ("stop", "", "", "", "turn_right", "", "", "", "")[advice["move"]]
            guide.follow(Event(move, released=None if env.world.held else held))
    return "unfinished"


@pytest.mark.parametrize("rooms", [1, 3])
@pytest.mark.parametrize(
    "asked",
    [
        "go to bus, lift {hue} duck, hand to person",
        "lift duck, lift duck, put on bus",
        "lift duck, put near bus, color of duck is {hue}",
        "go to table, lift duck, put down",
        "count duck, room of bus, place of duck",
        "lift duck, put in {room}",
        "any table, any zebra, lift zebra",
    ],
)
def test_the_guide_is_judged_right(asked, rooms):
    assert [verdict(asked, seed=seed, rooms=rooms) for seed in range(3)] == [True] * 3


@pytest.mark.parametrize(
    "asked, done, reason",
    [
        ("go to bus, lift duck", "lift duck", "it lifted the"),
        ("lift not {hue} duck", "lift duck", "it lifted the"),
        ("go to bus", "go to duck", "it stopped at the"),
        ("lift duck, put on bus", "lift duck, hand to person", "with the person"),
        ("go to table", "go to person", "it stopped away from the table"),
        ("lift zebra", "put down", "there is no zebra"),
        ("count duck", "count zebra", "the right answer was one"),
        ("lift duck", "lift zebra", "it had not finished 'lift duck'"),
        ("lift zebra", "count duck", "there is no zebra"),
    ],
)
def test_a_failure_has_its_reason(asked, done, reason):
    assert reason in verdict(asked, done)
