"""The zero-shot result, live: several agents' scores, and a film of the first."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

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


class Demo(NamedTuple):
    """What the demo found.

    Attributes:
        scores: For each order, the score of each agent that was trained on its task.
    """

    scores: dict[Order, dict[str, TaskScore]]
    gif: Path
    filmed: list[Filmed]

    def as_dict(self) -> dict[str, Any]:
        """Returns the findings as JSON-able data."""
        return {
            "scores": [
                {**order._asdict(), "agents": {name: s.as_dict() for name, s in scores.items()}}
                for order, scores in self.scores.items()
            ],
            "gif": str(self.gif),
            "filmed": [
                {**f.order._asdict(), "seed": f.seed, "success": f.success} for f in self.filmed
            ],
        }


def run_demo(
    gif: Path,
    episodes: int,
    presets: Mapping[str, str | os.PathLike[str]],
    stage: Callable[[str, int | None], None] = lambda description, total: None,
    advance: Callable[[], None] = lambda: None,
    seed: int = 0,
) -> Demo:
    """Lets agents play in test houses, and films the first of them.

    Args:
        gif: Where the film goes, once `check_gif` has allowed it.
        episodes: For each agent and order. All agents play the same ones.
        presets: The agents, by the names to report. The first is filmed, on the first test
            seeds in turn, whatever happens in them.
        stage: Told what starts next, and how many steps it has if that is known.
        advance: Called after each such step.
        seed: Chooses the test houses; see `world_seeds`.
    """
    env = ToyhouseEnv()
    agents = {name: Agent.from_preset(preset) for name, preset in presets.items()}
    scores: dict[Order, dict[str, TaskScore]] = {}
    for name, agent in agents.items():
        orders = [order for order in ORDERS if order.task in trained_tasks(agent)]
        stage(f"{name} is playing", episodes * len(orders))
        for order in orders:
            (score,) = score_agent(
                agent,
                env,
                [order.task],
                [order.target],
                episodes,
                destination=order.destination,
                seed=seed,
                on_episode=lambda _: advance(),
            ).values()
            scores.setdefault(order, {})[name] = score

    stage("Filming", None)
    name, agent = next(iter(agents.items()))
    orders = [order for order in FILMED if order.task in trained_tasks(agent)]
    takes, filmed = [], []
    for order, house in zip(orders, world_seeds("test", seed=seed), strict=False):
        take = film_episode(agent, env, house, order._asdict())
        note = (
            f"No demonstration acted on a {' or a '.join(take.names)}. Test seed {house}, whatever "
            f"happens. {scores[order][name].success.hits} of {episodes} test episodes succeeded."
        )
        takes.append((take, note))
        filmed.append(Filmed(order, house, take.success))
    write_gif(gif, make_gif(takes), "demo")
    return Demo(scores, gif, filmed)
