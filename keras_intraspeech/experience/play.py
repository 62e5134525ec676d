"""The one loop in which agents and scripts play Gymnasium environments, and `evaluate` on it.

A *game* is a generator. It yields each observation, is sent the action that was taken on it, and
returns what came of them. So a game reads as one episode, while the loop gives a network a batch.
"""

import copy
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

import gymnasium
import numpy as np

from keras_intraspeech.checks import check_counts
from keras_intraspeech.evaluation.episodes import Ending, Evaluation, Judge, Outcome

AT_ONCE = 64
FORGET = object()
"""A game yields this to empty the agent's memory before its next observation."""
_HIGHEST_CODE = 10
"""Of the numbers by which Minigrid describes a cell."""

Result = TypeVar("Result")
Game = Generator[Any, Any, Result]


def evaluate(
    agent: Any,
    env: gymnasium.Env,
    episodes: int = 200,
    *,
    options: Mapping[str, Any] | None = None,
    first_seed: int = 0,
    on_episode: Callable[[Outcome], None] | None = None,
) -> Evaluation:
    """Plays episodes to their end. The agent is shown observations and nothing else.

    Args:
        agent: A `kis.Agent`, or anything with its `initial_state` (one row an episode) and `act`.
        env: It is copied, and left as it is. An episode succeeds if its last `info["success"]`
            or `info["is_success"]` is true. Without either, the only positive reward must be the
            one that ends a successful episode.
        episodes: How many to play.
        options: For `env.reset`, such as `{"task": "lift", "target": "drum"}`.
        first_seed: The episodes' seeds count up from here. The default is a test seed.
        on_episode: Called as each episode ends.

    Raises:
        ValueError: If the agent was built for other moves, if the observations are not pixels and
            text, or if the environment does not show whether an episode succeeded.
    """
    check_counts(1, episodes=episodes)
    check_moves(agent, env)
    size = agent.preprocessor.image_size if hasattr(agent, "preprocessor") else None
    judge = Judge(on_episode)

    def episode(seed: int, env: gymnasium.Env) -> Game[Outcome]:
        observation, _ = env.reset(seed=seed, options=dict(options) if options else None)
        if size is not None:
            check_observation(observation, env, size)
        if not getattr(getattr(env.unwrapped, "task", None), "has_goal", True):
            raise ValueError("This task has no goal, so it has no score. Choose another.")
        ending = yield from until_it_ends(env, observation)
        return judge(seed, ending)

    seeds = range(first_seed, first_seed + episodes)
    outcomes = results_of(agent, partial(copy.deepcopy, env), (partial(episode, s) for s in seeds))
    judge.check_understood()
    return Evaluation(outcomes)


def until_it_ends(
    env: Any, observation: Any, after_step: Callable[[Any], bool | None] = lambda action: None
) -> Game[Ending]:
    """Plays the task that has just begun with `observation`, or until `after_step` says True."""
    only_moves = isinstance(getattr(env, "action_space", None), gymnasium.spaces.Discrete)
    rewards = []
    while True:
        action = yield observation
        observation, reward, terminated, truncated, info = env.step(
            action["move"] if only_moves and isinstance(action, Mapping) else action
        )
        rewards.append(float(reward))
        if after_step(action) or terminated or truncated:
            return Ending(action, observation, bool(terminated), bool(truncated), info, rewards)


def play(
    agent: Any,
    make_env: Callable[[], Any],
    games: Iterable[Callable[[Any], Game[Result]]],
    at_once: int | None = None,
) -> Iterator[tuple[int, Result]]:
    """Plays many games, with one call of `agent.act` for a step of each.

    Args:
        agent: Anything with `initial_state` and `act`. Its memory starts empty in each game.
        make_env: Is called once for each of the games that are played side by side.
        games: Each is called with an environment, which an earlier one may have used. The next is
            taken only when there is a place for it.
        at_once: How many are played side by side; by default `AT_ONCE`.

    Yields:
        Each game's number and its result, as it ends.
    """
    waiting, ended = enumerate(games), list[tuple[int, Result]]()

    def seat(env: Any, first: tuple[int, Any]) -> Game[None]:
        for number, begin in chain([first], waiting):
            yield FORGET
            ended.append((number, (yield from begin(env))))

    seats = [seat(make_env(), first) for first in islice(waiting, at_once or AT_ONCE)]
    state, actions = agent.initial_state(len(seats)), [None] * len(seats)
    while seats:
        observations, playing = [], []
        for row, (game, action) in enumerate(zip(seats, actions, strict=True)):
            with suppress(StopIteration):
                observation = game.send(action)
                while observation is FORGET:
                    state[row], observation = agent.initial_state(1)[0], next(game)
                observations.append(observation)
                playing.append(row)
        yield from ended
        ended.clear()
        if seats := [seats[row] for row in playing]:
            actions, state = agent.act(observations, state[playing])


def results_of(
    agent: Any, make_env: Callable[[], Any], games: Iterable[Callable[[Any], Game[Result]]]
) -> list[Result]:
    """Returns what each game gave in `play`, in the games' order."""
    results = dict(play(agent, make_env, games))
    return [results[number] for number in range(len(results))]


def play_alone(game: Game[Result], choose: Callable[[Any], Any]) -> Result:
    """Plays one game with a function from an observation to an action, such as an expert."""
    ((_, result),) = play(_Script(choose), lambda: None, [lambda _: game])
    return result


class _Script(NamedTuple):
    choose: Callable[[Any], Any]

    def initial_state(self, count: int) -> np.ndarray:
        return np.zeros(count)

    def act(self, observations: Sequence[Any], state: np.ndarray) -> tuple[list[Any], np.ndarray]:
        return list(map(self.choose, observations)), state


def check_moves(agent: Any, env: gymnasium.Env) -> None:
    """Raises unless `agent` can act, and a `kis.Agent` has just the moves that `env` takes."""
    if not (hasattr(agent, "initial_state") and hasattr(agent, "act")):
        raise ValueError(
            f"Expected a kis.Agent, or anything with its initial_state and act, but got "
            f"{type(agent).__name__}. kis.Agent.from_preset loads a preset."
        )
    if isinstance(env, gymnasium.vector.VectorEnv):
        raise ValueError("Pass one environment, and not a vector of them: it is copied as needed.")
    if not hasattr(agent, "preprocessor"):
        return
    space = env.action_space
    moves = space.get("move") if isinstance(space, gymnasium.spaces.Dict) else space
    if not isinstance(moves, gymnasium.spaces.Discrete) or moves.start:
        raise ValueError(
            'An agent needs a Discrete action space that starts at 0, alone or as the "move" of a '
            f"Dict. This one is {space}. gymnasium.wrappers.TransformAction converts actions."
        )
    if (own := agent.backbone.config["num_moves"]) != moves.n:
        raise ValueError(
            f"This agent has {own} moves and the environment has {moves.n}: it is for another "
            f"world. Use an agent that was trained in this one, with num_moves={moves.n}."
        )


def check_observation(observation: Any, env: Any, size: Sequence[int] | None = None) -> None:
    """Raises unless an observation is pixels and text. `size` is that of the agent's frames."""
    keys = list(observation) if isinstance(observation, Mapping) else []
    if not {"image", "text"} <= set(keys):
        found = f"the keys {keys}" if keys else f"the type {type(observation).__name__}"
        raise ValueError(
            f'An observation must be a dict with "image" and "text", but this one has {found}. '
            "gymnasium.wrappers.TransformObservation renames keys."
        )
    image, text = np.asarray(observation["image"]), observation["text"]
    if image.dtype != np.uint8 or image.shape[2:] != (3,) or not isinstance(text, str):
        raise ValueError(
            'An observation\'s "image" must be uint8 [height, width, 3] and its "text" a string, '
            f"not {image.dtype} {list(image.shape)} and {type(text).__name__}."
        )
    # Frames of any size are stretched to fit, and a grid of codes would pass for a dark picture.
    is_foreign = image.shape[:2] != size if size else hasattr(env.unwrapped, "gen_obs_grid")
    if is_foreign and 0 < image.max() <= _HIGHEST_CODE:
        raise ValueError(
            f"The image is {list(image.shape)} with no value above {image.max()}, so it holds "
            "symbolic codes, and an agent needs pixels. For Minigrid, wrap the environment in "
            "minigrid.wrappers.RGBImgPartialObsWrapper."
        )
