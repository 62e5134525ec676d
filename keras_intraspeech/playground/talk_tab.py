"""The tab for giving an agent orders, and for taking the controls."""

import time
from functools import partial
from typing import Any

import gradio as gr

from keras_intraspeech.experience.film import Shot, draw_still
from keras_intraspeech.models import Agent
from keras_intraspeech.playground.conversation import FIGURE_7, Conversation
from keras_intraspeech.playground.visitor import AGENTS, Visitor, is_loaded, shared
from keras_intraspeech.playground.widgets import Changes, message_box, picture_box, wire

_SECONDS_A_STEP = 0.15
_CONTROLS = ("turn_left", "forward", "turn_right", "backward", "grab", "put_down")
_LOG_LINES = 40
_SCROLL_DOWN = """() => setTimeout(
  () => document.querySelector("#conversation textarea").scrollTo(0, 1e9), 50)"""
_WHAT_TO_ASK = """
- **Errands:** go to a thing or a room, lift a toy, put it on or next to something, hand it to you,
  take it to a room, or put it down.
- **Questions:** what colour a thing is, what it stands on, which room it is in, whether there is
  one and how many. "Is the drum blue?" works too.
- Name a colour to choose among toys of one kind. Give two or three errands at once, and say "it".
"""
_WHO = """
- **Ours** says your order again in steps, and keeps a diary of what it has seen where. It forgets
  the house if another agent moves it.
- **The paper's** has the paper's design. It can only go, lift and tell a colour, in one room.
- **Silent** is the paper's without any speech, so it never learned "drum" or "teddy".

Each is judged by what ours takes your words to mean, which the conversation shows.
"""


def talk_tab(page: gr.Blocks, visitor: gr.State) -> None:
    """Lays it out."""
    with gr.Row(elem_id="order-bar", equal_height=True):
        box: Any = dict(label="An order or a question", container=False, max_lines=1)
        order = gr.Textbox(placeholder="Type an order", scale=8, min_width=150, **box)
        send = gr.Button("Send", variant="primary", min_width=70)
        stop = gr.Button("Stop", min_width=70)
    with gr.Row():
        view = picture_box(format="png", elem_id="view", scale=2, min_width=320)
        log = message_box("Conversation", "conversation", max_lines=17, min_width=320)
    log.change(None, js=_SCROLL_DOWN)
    with gr.Row():
        with gr.Column(scale=2):
            gr.Markdown("**Try the orders of the paper's Figure 7**")
            with gr.Row():
                exchanges = [gr.Button(text, size="sm", min_width=220) for text in FIGURE_7]
            gr.Markdown(f"**What you can ask**\n{_WHAT_TO_ASK}\n**Or take the controls**")
            with gr.Row():
                controls = {
                    move: gr.Button(move.replace("_", " ").capitalize(), size="sm", min_width=80)
                    for move in _CONTROLS
                }
        with gr.Column(scale=1):
            contents = message_box("In this house", "house-message")
            rooms = gr.Radio([1, 2, 3], value=2, label="Rooms")
            renew = gr.Button("New house")
            who = gr.Radio(list(AGENTS), value="Ours", label="Agent")
            gr.Markdown(_WHO)

    def said(house: Conversation) -> dict[Any, Any]:
        return {log: "\n".join(house.log[-_LOG_LINES:]), contents: house.contents()}

    def shown(house: Conversation, shot: Shot, name: str) -> dict[Any, Any]:
        shot = shot._replace(thought="") if name == "Silent" else shot
        return {view: draw_still(shot, house.order, house.names, AGENTS[name]), **said(house)}

    def look(own: Visitor, name: str) -> Changes:
        house = own.house
        house.stop()
        if not is_loaded(AGENTS[name]):
            yield {contents: "Loading the agent..."}
        yield shown(house, house.look(shared(Agent, AGENTS[name])), name)

    def start_over(own: Visitor, name: str, size: int) -> Changes:
        own.house.stop()
        own.house = Conversation(own.house.number + 1, size)
        yield from look(own, name)

    def move(which: str, own: Visitor, name: str) -> Changes:
        own.house.move(which)
        yield from look(own, name)

    def obey(own: Visitor, name: str, text: str) -> Changes:
        house, due = own.house, time.monotonic()
        agent, ours = (shared(Agent, AGENTS[key]) for key in (name, "Ours"))
        try:
            for shot in house.obey(agent, name, text, ours):
                time.sleep(max(0, due - time.monotonic()))
                due = time.monotonic() + _SECONDS_A_STEP
                yield shown(house, shot, name)
        except ValueError as error:
            house.log.append(f"The page: {error}")
        if house is own.house:
            yield said(house)

    on = partial(wire, outputs=[view, log], message=contents, trigger_mode="multiple")
    on([page.load, who.input, stop.click], look, [visitor, who])
    on([renew.click, rooms.input], start_over, [visitor, who, rooms])
    on([send.click, order.submit], obey, [visitor, who, order])
    for button in exchanges:
        on([button.click], obey, [visitor, who, button])
    for which, button in controls.items():
        on([button.click], partial(move, which), [visitor, who])
