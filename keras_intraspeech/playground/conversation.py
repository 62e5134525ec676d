"""A visitor's house, the orders given in it, and the verdict on each."""

import threading
from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import Any

from keras_intraspeech.data.text import words_of
from keras_intraspeech.experience import world_seeds
from keras_intraspeech.experience.film import Shot, deed_of, shoot
from keras_intraspeech.models.agent.monologue import DONE, Monologue
from keras_intraspeech.worlds.spaces import MAX_TEXT_LENGTH
from keras_intraspeech.worlds.toyhouse import MOVES, ToyhouseEnv
from keras_intraspeech.worlds.toyhouse.env import STEPS_PER_ROOM
from keras_intraspeech.worlds.toyhouse.orders.judge import FollowSteps

FIGURE_7 = (
    "What's the color of the drum?",
    "Put the drum next to the guitar.",
    "Put the drum on the table.",
    "Where is the drum now?",
    "Hand me the drum.",
    "Take the drum to the bedroom.",
    "Put the guitar on the drum.",
)
"""The exchanges of the paper's Figure 7, in an order in which each leaves the next possible."""


class Conversation:
    """The orders given in one house. It has a drum, a guitar, a table with room, and a bedroom.

    Attributes:
        order, names: The last order, and the things that it named.
    """

    def __init__(self, number: int = 0, rooms: int = 2) -> None:
        self.env, self.number, self.log = ToyhouseEnv(rooms), number, list[str]()
        self.order, self.names = "", tuple[str, ...]()
        self._lock, self._turn, self._steps = threading.Lock(), 0, list[str]()
        self._agent: Any = None
        self._state: Any = None
        options = dict(task="put_near", target="drum", destination="guitar", present=["table"])
        for seed in count(world_seeds("test").start + 1000 * number):
            self.env.reset(seed=seed, options=options)
            world, (table, *others) = self.env.world, self.env.world.find("table")
            has_bedroom = "bedroom" in (room.name for room in world.house.rooms)
            if has_bedroom and world.free_spots(table) and not others:
                break
        self._observation, _ = self.env.instruct("free")

    def contents(self) -> str:
        """Lists what each room holds."""
        world, lines = self.env.world, []
        for room in world.house.rooms:
            things = [t for t in world.house.things if world.room(t) == room.name]
            colors = (t is not world.person and world.color(t) or "" for t in things)
            counts = Counter(f"{c} {t.kind}".strip() for c, t in zip(colors, things, strict=True))
            names = sorted(counts, key=lambda name: name.split()[::-1])
            listed = ", ".join(f"{counts[name]} × {name}".removeprefix("1 × ") for name in names)
            lines.append(f"{room.name.capitalize()}: {listed}.")
        return "\n".join(lines)

    def look(self, agent: Any, deed: str = "waiting", success: bool | None = None) -> Shot:
        """Returns the present view, with what the agent makes of it."""
        seen = {**self._observation, "text": ""}
        action = agent.act([seen], agent.initial_state(1), details=True)[0][0]
        return shoot(self.env, seen, {**action, "match_map": None}, deed, success)

    def stop(self) -> None:
        """Ends the order that is being carried out."""
        self._turn += 1

    def move(self, name: str) -> None:
        """Makes the visitor's own move, of which the last agent is told."""
        self.stop()
        with self._lock:
            if self._agent is not None:
                self._act(self._agent, "")
                self._state = self._agent.backbone.after_moves(self._state, [MOVES.index(name)])
            self._observation = self.env.step({"move": MOVES.index(name), "text": ""})[0]

    def obey(self, agent: Any, name: str, text: str, reader: Any) -> Iterator[Shot]:
        """Yields each step of an agent's carrying out an order, and adds the outcome to `log`.

        Args:
            agent, name: Who is to do it, and what the log calls them.
            text: The order.
            reader: A stepwise agent. The order is judged by the steps in which that restates it.
        """
        if len(text := " ".join(text.split())) > MAX_TEXT_LENGTH:
            raise ValueError(f"An order has at most {MAX_TEXT_LENGTH} characters.")
        if not words_of(text):
            raise ValueError("Type an order or a question first.")
        # The paper's agents read punctuation, and have never met any.
        heard = text if agent.is_stepwise else " ".join(words_of(text))
        # An order that cannot be heard whole is refused before anything has changed.
        tokenizer, most = agent.preprocessor.tokenizer, agent.preprocessor.sequence_length
        if not agent.is_stepwise and tokenizer.count(heard) >= most:
            raise ValueError("That is too long for this agent. Try a short order, or ask ours.")
        reader.act([{**self._observation, "text": text}], reader.initial_state(1))
        with self._lock:
            turn = self._turn = self._turn + 1
            self._act(agent, "")
            earlier = Monologue(agent).plans(self._state)[0] if agent.is_stepwise else self._steps
            (steps,) = Monologue(reader).restate([text], [earlier])
            self.log.append(f"You: {text}")
            self.order, self.names = text, ()
            if isinstance(steps, list) and steps:
                task, self._steps = FollowSteps(*steps), steps
                self._observation, _ = self.env.instruct(task, instruction=heard)
                self.log.append(f"Taken to mean: {', then '.join(steps)}.")
                self.names = tuple(dict.fromkeys(step.name for step in task.steps))[:1]
        if isinstance(steps, str) or not steps:
            refusal = steps or "there is nothing to do"
            self.log.append(f"{name if agent.is_stepwise else 'The page'}: {refusal}")
            yield self.look(agent, "nothing was done")
        else:
            yield from self._carry_out(agent, name, heard, turn)

    def _carry_out(self, agent: Any, name: str, text: str, turn: int) -> Iterator[Shot]:
        limit = STEPS_PER_ROOM * len(self.env.world.house.rooms)
        task, was_judged = self.env.task, False
        for step in range(1, limit + 1):
            with self._lock:
                if turn != self._turn:
                    self.log.append(f"{name} was stopped.")
                    return
                action = self._act(agent, text)
                shot = shoot(self.env, self._observation, action, f"step {step}: {deed_of(action)}")
                self._observation, _, is_judged, _, info = self.env.step(action)
                self.log += [f"{name}: {action['text']}"] * bool(action["text"])
            yield shot
            # One that reports gets a moment more, in which to say that it is done.
            waits = agent.is_stepwise and info["success"] and not (action["text"] or was_judged)
            if (was_judged := is_judged) and not waits:
                break
        if info["success"]:
            self.log.append(f"✓ {name} did that, in {step} step{'s' * (step > 1)}.")
        else:
            reason = task.memory["reason"] or f"it ran out of time after {limit} steps"
            self.log.append(f"✗ {name} failed: {reason}.")
        deed = deed_of(action) if action["text"] not in ("", DONE) else f"{step} steps"
        yield self.look(agent, deed, info["success"])

    def _act(self, agent: Any, text: str) -> dict[str, Any]:
        # Another agent has moved this one about, so what it remembers no longer holds.
        if agent is not self._agent or not (text or agent.is_stepwise):
            self._agent, self._state = agent, agent.initial_state(1)
        seen, before = {**self._observation, "text": text}, self._state
        (action,), self._state = agent.act([seen], before, details=bool(text))
        self._state = self._state if text or agent.is_stepwise else before
        return action
