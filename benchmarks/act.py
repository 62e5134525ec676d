"""Times the agent and the world in a loop: `python -m benchmarks.act [--json]`.

Ours is `agent_toyhouse` in 64 houses at once, and the peer is the same in one house at a time.
A step is one `act`, with its answer if it speaks, and one `step` of a house. Resets are included.
"""

from itertools import count
from typing import Any

from benchmarks import timing

HOUSES = 64


def playing(agent: Any, houses: int) -> timing.Work:
    """Returns a function that takes one step in each house."""
    from keras_intraspeech.experience import world_seeds
    from keras_intraspeech.worlds.toyhouse import ToyhouseEnv

    envs, seeds = [ToyhouseEnv() for _ in range(houses)], count(world_seeds("validation").start)
    seen, state = [env.reset(seed=next(seeds))[0] for env in envs], agent.initial_state(houses)

    def step() -> None:
        actions, state[:] = agent.act(seen, state)
        for index, (env, action) in enumerate(zip(envs, actions, strict=True)):
            seen[index], _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                seen[index], state[index] = env.reset(seed=next(seeds))[0], 0

    for _ in range(60):
        step()
    return step


def main() -> None:
    """Prints both speeds."""
    args = timing.options(__doc__).parse_args()
    timing.start_keras()
    import keras_intraspeech as kis
    from keras_intraspeech.training.speed import describe_devices

    agent = kis.Agent.from_preset("agent_toyhouse")
    case = timing.in_turns(playing(agent, HOUSES), playing(agent, 1), HOUSES, args, 1)
    timing.report(args, "steps/s", {f"houses_{HOUSES}": case}, devices=describe_devices())


if __name__ == "__main__":
    main()
