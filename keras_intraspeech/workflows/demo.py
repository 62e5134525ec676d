"""The zero-shot result, live: several agents' scores, and a film of the first."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from keras_intraspeech.data.sheets import write_gif
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.film import film_episode, make_gif
from keras_intraspeech.models import Agent
from keras_intraspeech.recipes.scoring import TaskScore, score_agent, trained_tasks
from keras_intraspeech.worlds.toyhouse import ToyhouseEnv


class Order(NamedTuple):
    """A task and what it is about, as options of `env.reset`."""

    task: str
    target: str
    destination: str | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, self))


ORDERS = (
    Order("lift", "drum"),
    Order("lift", "teddy"),
    Order("put_on", "drum", "teddy"),
    Order("ask_color", "teddy"),
)
FILMED = (ORDERS[0], *ORDERS[2:])


class Filmed(NamedTuple):
    """An episode in the GIF."""

    order: Order
    seed: int
    success: bool


def run_demo(
    gif: Path,
    episodes: int,
    presets: Mapping[str, str | os.PathLike[str]],
    stage: Callable[..., AbstractContextManager[Callable[[], None]]],
    seed: int = 0,
) -> tuple[dict[Order, dict[str, TaskScore]], list[Filmed]]:
    """Returns, for each order, the scores of the agents that know its task, and what was filmed.

    Args:
        gif: Where the film goes, once `check_gif` has allowed it.
        episodes: For each agent and order. All agents play the same ones.
        presets: The agents, by the names to report. The first is filmed, on the first test
            seeds in turn, whatever happens in them.
        stage: Given a title, and the number of steps if that is known, it surrounds a stage and
            yields a function to call after each step.
        seed: Chooses the test houses; see `world_seeds`.
    """
    env = ToyhouseEnv()
    agents = {name: Agent.from_preset(preset) for name, preset in presets.items()}
    scores: dict[Order, dict[str, TaskScore]] = {}
    for name, agent in agents.items():
        orders = [order for order in ORDERS if order.task in trained_tasks(agent)]
        with stage(f"{name} is playing", episodes * len(orders)) as advance:
            play = partial(score_agent, agent, env, seed=seed, on_episode=lambda _: advance())
            for order in orders:
                played = play([order.task], [order.target], episodes, destination=order.destination)
                scores.setdefault(order, {})[name] = played[order.task, order.target]

    name, agent = next(iter(agents.items()))
    orders = [order for order in FILMED if order.task in trained_tasks(agent)]
    takes, filmed = [], []
    with stage("Filming"):
        for order, house in zip(orders, world_seeds("test", seed=seed), strict=False):
            take = film_episode(agent, env, house, order._asdict())
            toys, hits = " or a ".join(take.names), scores[order][name].success.hits
            note = (
                f"No demonstration acted on a {toys}. Test seed {house}, whatever happens. "
                f"{hits} of {episodes} test episodes succeeded."
            )
            takes.append((take, note))
            filmed.append(Filmed(order, house, take.success))
        write_gif(gif, make_gif(takes), "demo")
    return scores, filmed
