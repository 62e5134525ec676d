"""What a stepwise agent says to itself, between hearing an order and making a move."""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from keras_intraspeech.data.hearing import hear
from keras_intraspeech.layers import Tensor
from keras_intraspeech.layers.restater import HEARD_LENGTH, SAID_LENGTH, Numbering, flags
from keras_intraspeech.models.agent import diary
from keras_intraspeech.models.agent.networks import ANSWERING
from keras_intraspeech.tokens import END

THEN, IS, PARDON, AFTER = "then", "is", "pardon", "|"
"""They part two steps, begin an answer to check, refuse an order, and end the earlier steps."""
DONE = "done"
FAILURES = {"nowhere": "i cannot find the {}", "empty": "i am not holding anything"}
"""What the policy says to give up, and how the agent puts that."""
_LOST, _PLAIN = "i do not understand that order", 100
"""That is also said if one of the likeliest words, such as "it", stands where a name should."""
EARLIER_STEPS = 2
"""Of the order before, which are heard with a new one so that "it" has a meaning."""
MOST_WORDS = 47
_TEMPERATURE = 0.5
_PATIENCE = 56
"""Frames, after which a step does without older memories. A false one would hold it for ever."""


class Attempt(NamedTuple):
    """What the policy read at one moment, and what it made of that."""

    frames: np.ndarray
    logits: np.ndarray
    gate: np.ndarray
    core: np.ndarray
    remarks: np.ndarray


def check_length(text: str, count: int) -> None:
    """Refuses an order of too many words."""
    if count > MOST_WORDS:
        raise ValueError(
            f"{text[:40]!r}... is too long: it has {count:,} words and marks, and this agent takes "
            f"{MOST_WORDS}. Give it as several orders."
        )


def _checksum(content: bytes) -> int:
    return 1 + zlib.crc32(content) % (2**24 - 1)


class Monologue:
    """Runs an `Agent` that has a `StepwiseBackbone`. It keeps nothing of any episode itself.

    Args:
        agent: That agent.
        remembers: False cuts its speech about places, so that it recalls only its own path.
    """

    def __init__(self, agent: Any, remembers: bool = True) -> None:
        self.agent, self.backbone, self.remembers = agent, agent.backbone, remembers
        self.config, self.tokenizer = agent.backbone.config, agent.preprocessor.tokenizer
        self.diary = diary.Diary(**self.config["body"])

    def records(self, state: np.ndarray) -> np.ndarray:
        """Returns a view of a state, with one record for each row."""
        return state.view(self.backbone.record_type)[:, 0]

    def plans(self, state: np.ndarray) -> list[list[str]]:
        """Returns the steps of each row's last order."""
        return list(map(self._steps, self.records(state)))

    def restate(self, texts: Sequence[str], earlier: Sequence[list[str]]) -> list[list[str] | str]:
        """Returns the steps of each order, or else what the agent says to refuse it."""
        names, words = self.agent.names, self.config["words"]
        numbering, tokens, is_name, notes = Numbering(words), [], [], []
        for text, steps in zip(texts, earlier, strict=True):
            heard = hear(text, names, numbering.own, self.config["synonyms"])
            check_length(text, len(heard))
            before = f" {THEN} ".join(steps[-EARLIER_STEPS:]).split()[
                len(heard) + 2 - HEARD_LENGTH :
            ]
            line = [*before, AFTER, *(word for word, _ in heard)]
            notes.append((blanks := numbering.blanks(line), dict(heard)))
            tokens.append(numbering.encode(line, blanks, HEARD_LENGTH))
            is_name.append(flags(line, names))
        write = self.agent._compiled("restate", self.backbone.restater.write)
        written = write(np.array(tokens, np.int32), np.array(is_name)).tolist()
        return [
            self._plan(numbering.decode(row, blanks), typed, names)
            for row, (blanks, typed) in zip(written, notes, strict=True)
        ]

    def _plan(self, said: list[str] | None, typed: dict[str, str], names: list[str]) -> Any:
        if said is None or PARDON in said:
            return _LOST
        steps = [step for step in " ".join(said).split(f" {THEN} ") if step]
        for step in steps:
            name = step.partition(f" {IS} ")[0].split()[-1]
            unknown = [name] * (name not in names and step not in self.config["nameless"])
            if unknown := unknown or [w for w in step.split() if self.tokenizer.count(w) > 1]:
                is_a_word = unknown[0] in typed and unknown[0] not in self.config["words"][:_PLAIN]
                return f"i do not know the word {typed[unknown[0]]}" if is_a_word else _LOST
            if not step.startswith(tuple(self.config["uses"].get(name, [""]))):
                return f"i cannot do that with the {name}"
            if len(step.split()) >= self.agent.preprocessor.sequence_length:
                return _LOST
        return steps

    def begin(self, records: np.ndarray, rows: Any) -> None:
        """Starts a new step."""
        records["move"][rows], records["memory"][rows] = 0, 0
        self.diary.begin(records, rows)

    def attempt(
        self, frames: np.ndarray, steps: Sequence[str], records: Any, patience: float = np.inf
    ) -> Attempt:
        """Looks, writes in the diary, and asks the policy what to do about one step each."""
        backbone, compiled = self.backbone, self.agent._compiled
        tokens = self.agent.preprocessor.text(steps)

        def look(frames: Tensor, tokens: Tensor) -> tuple[Tensor, ...]:
            features = backbone.expand(frames)
            sought = ops.stack([ops.cast(x, "int32") for x in backbone.sought(tokens)], axis=1)
            return backbone.compress(features), backbone.remarks(features), sought

        def decide(frames: Tensor, *rest: Tensor) -> tuple[Tensor, ...]:
            core, memory = backbone.attempt(backbone.expand(frames), *rest)
            return *backbone.policy(core), core, memory

        key = len(self.config["names"])
        features, remarks, sought = compiled(("look", key), look)(frames, tokens)
        # A move that leaves the view as it was has been blocked.
        views = np.array([_checksum(frame.tobytes()) for frame in frames])
        rows = np.flatnonzero(views != records["view"])
        moved = rows[records["unreckoned"][rows] > 0]
        self.diary.walk(records, moved, records["unreckoned"][moved].astype(int) - 1)
        self.diary.write(records, rows, remarks[rows] * [1, 1, self.remembers, 1, 1])
        is_blocked = (views == records["view"]) & (records["move"] > 0)
        records["blocked"] = (records["blocked"] + 1) * is_blocked
        records["view"], records["unreckoned"] = views, 0
        recalled = self.diary.recall(records, sought, self.config["exit"], patience)
        frames, moves = backbone.with_recall(features, recalled), np.int32(records["move"]) - 1
        memory = np.ascontiguousarray(records["memory"])
        run = compiled(("decide", key), decide)
        logits, gate, core, records["memory"] = run(frames, tokens, moves, memory)
        return Attempt(frames, logits, gate, core, remarks)

    def named(self, tried: Attempt) -> list[list[str]]:
        """Returns the things that each row has just written of in its diary, with some sureness."""
        words = {token: self.tokenizer.decode([[token]])[0] for token in self.config["names"]}
        return [[words[int(name)] for name in row[row[:, 2] > 0.5, 0]] for row in tried.remarks]

    def act(
        self, frames: np.ndarray, texts: Sequence[str], state: np.ndarray
    ) -> tuple[list[dict[str, Any]], Attempt, np.ndarray]:
        """Returns the actions, the last attempt of each row, and the next state."""
        records = self.records(state := state.copy())
        replies = self._listen(texts, records)
        plans = self.plans(state)
        is_moving, rows, last = np.zeros(len(texts), bool), np.arange(len(texts)), None
        steps = [""] * len(texts)
        while len(rows) or last is None:
            for row in rows:
                steps[row] = "".join(plans[row][int(records["at"][row]) :][:1])
            own = records[rows]
            errands = [steps[row].partition(f" {IS} ")[0] for row in rows]
            tried = self.attempt(frames[rows], errands, own, _PATIENCE)
            records[rows], last = own, last or tried
            for whole, part in zip(last, tried, strict=True):
                whole[rows] = part
            is_moving[rows] = [bool(steps[row]) for row in rows]
            ended = rows[is_moving[rows] & (tried.gate > 0)]
            words = (
                self.agent._speak(last.frames[ended], last.core[ended], ANSWERING)
                if len(ended)
                else []
            )
            for row, word in zip(ended, words, strict=True):
                replies[row] = self._conclude(records[row], plans[row], word, last.remarks[row])
            self.begin(records, ended)
            is_moving[ended] = False
            rows = np.array([row for row in ended if not replies[row]], int)
        moves = np.where(is_moving, self.choose(last.logits, records), self.config["rest"])
        actions = [
            {"move": int(move), "text": reply, "step": step}
            for move, reply, step in zip(moves, replies, steps, strict=True)
        ]
        return actions, last, self.backbone.after_moves(state, moves)

    def choose(self, logits: np.ndarray, records: np.ndarray) -> np.ndarray:
        """Returns the likeliest move, or if that is a step or a turn, draws one of those.

        Always taking the likeliest would keep an agent that is unsure of its way in one loop. The
        draw depends on the record alone, so the same episode is played the same way again.
        """
        walks, likeliest = np.any(self.diary.motions, axis=1), logits.argmax(axis=1)
        seeds = np.column_stack([records[key] for key in ("view", "written", "blocked")])
        noise = [np.random.default_rng(seed).gumbel(size=len(walks)) for seed in seeds.astype(int)]
        drawn = np.where(walks, logits + _TEMPERATURE * np.array(noise), -np.inf).argmax(axis=1)
        return np.where(walks[likeliest], drawn, likeliest)

    def _listen(self, texts: Sequence[str], records: np.ndarray) -> list[str]:
        """Restates each text that is new, and returns any refusals."""
        heard = np.array([_checksum(text.encode(errors="replace")) for text in texts])
        new, replies = np.flatnonzero(heard != records["heard"]), [""] * len(texts)
        records["heard"], records["at"][new] = heard, SAID_LENGTH
        self.begin(records, new)
        if rows := [row for row in map(int, new) if texts[row].strip()]:
            earlier = [self._steps(records[row]) for row in rows]
            for row, plan in zip(
                rows, self.restate([texts[r] for r in rows], earlier), strict=True
            ):
                if isinstance(plan, str) or not plan:
                    replies[row] = str(plan or DONE)
                else:
                    self._keep(records[row], plan)
                    records["at"][row] = 0
        return replies

    def _conclude(self, record: Any, plan: list[str], word: str, remarks: np.ndarray) -> str:
        """Ends a step at the policy's `word`, and returns what is said aloud."""
        step, _, expected = plan[at := int(record["at"])].partition(f" {IS} ")
        record["at"] = SAID_LENGTH if word in FAILURES else at + 1
        tokens = self.agent.preprocessor.text([step])[0]
        name, has_modifier = (
            tokens[np.argmax(tokens == END) - 1],
            np.isin(tokens, self.config["modifiers"]).any(),
        )
        *start, last = step.split()
        if word in FAILURES:
            negated = self.config["negation"] in tokens
            return FAILURES[word].format(" ".join(step.split()[-1 - has_modifier - negated :]))
        seen = remarks[(remarks[:, 0] == name) & (remarks[:, 2] > 0)]
        if len(seen) and not has_modifier and name not in self.config["landmarks"]:
            # It says which one it took, so that it can be told "not that one".
            (modifier,) = self.tokenizer.decode(
                seen[np.argmin(abs(seen[:, 4])), None, 1:2].astype(int)
            )
            plan[at] = plan[at].replace(step, " ".join([*start, modifier, last]))
            self._keep(record, plan)
        if word == DONE:
            return DONE * (at + 1 == len(plan))
        return ("yes" if word == expected else "no") if expected else word or DONE

    def _steps(self, record: Any) -> list[str]:
        (text,) = self.tokenizer.decode(record["plan"][None].astype(int))
        return text.split(f" {THEN} ") if text else []

    def _keep(self, record: Any, plan: list[str]) -> None:
        record["plan"] = self.tokenizer.encode(
            [f" {THEN} ".join(plan)], len(record["plan"]), truncate=True
        )[0]
