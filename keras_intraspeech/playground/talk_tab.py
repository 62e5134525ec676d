"""Giving the agent orders, and taking the controls."""

import time
from functools import partial
from typing import Any

import gradio as gr

from keras_intraspeech.experience.film import Shot, draw_still
from keras_intraspeech.models import Agent
from keras_intraspeech.playground.visitor import (
    AGENTS,
    FIGURE_7,
    Changes,
    House,
    Visitor,
    is_loaded,
    message_box,
    picture_box,
    shared,
    wire,
)

_SECONDS_A_STEP = 0.15
_CONTROLS = ("turn_left", "forward", "turn_right", "backward", "grab", "put_down")
_LOG_LINES = 12


def lay_out(page: gr.Blocks, visitor: gr.State) -> None:
    """Adds the tab's components and events."""
    with gr.Row():
        with gr.Column(scale=2):
            view = picture_box(format="png", elem_id="view")
            with gr.Row():
                controls = {
                    move: gr.Button(move.replace("_", " ").capitalize(), size="sm", min_width=80)
                    for move in _CONTROLS
                }
            log = message_box("Conversation", "conversation")
        with gr.Column(scale=1):
            order = gr.Textbox(label="An order or a question", placeholder="lift the teddy")
            with gr.Row():
                send = gr.Button("Send", variant="primary", min_width=80)
                stop, renew = (gr.Button(name, min_width=120) for name in ("Stop", "New house"))
            message = message_box("In this house", "house-message")
            info = "The paper's two know only go, lift and colours."
            who = gr.Radio(list(AGENTS), value="Ours", label="Agent", info=info)
            gr.Markdown("**The paper's Figure 7**")
            exchanges = [gr.Button(text, size="sm") for text in FIGURE_7]

    def shown(house: House, shot: Shot, name: str) -> dict[Any, Any]:
        toys = sorted({toy.kind for toy in house.env.world.toys})
        rooms = " and a ".join(room.name for room in house.env.world.house.rooms)
        return {
            view: draw_still(shot, house.order, house.names, AGENTS[name]),
            log: "\n".join(house.log[-_LOG_LINES:]),
            message: f"A {rooms}, with: {', '.join(toys)}.",
        }

    def house_of(own: Visitor) -> House:
        own.house = own.house or House()
        return own.house

    def look(own: Visitor, name: str) -> Changes:
        house = house_of(own)
        house.stop()
        if not is_loaded(AGENTS[name]):
            yield {message: "Loading the agent..."}
        yield shown(house, house.look(shared(Agent, AGENTS[name])), name)

    def start_over(own: Visitor, name: str) -> Changes:
        house_of(own).stop()
        own.house = House(house_of(own).number + 1)
        yield from look(own, name)

    def move(which: str, own: Visitor, name: str) -> Changes:
        house_of(own).move(which)
        yield from look(own, name)

    def obey(own: Visitor, name: str, text: str) -> Changes:
        house, due = house_of(own), time.monotonic()
        for shot in house.obey(shared(Agent, AGENTS[name]), text):
            time.sleep(max(0, due - time.monotonic()))
            due = time.monotonic() + _SECONDS_A_STEP
            yield shown(house, shot, name)

    on = partial(wire, outputs=[view, log], message=message, trigger_mode="multiple")
    on([page.load, who.input, stop.click], look, [visitor, who])
    on([renew.click], start_over, [visitor, who])
    on([send.click, order.submit], obey, [visitor, who, order])
    for button in exchanges:
        on([button.click], obey, [visitor, who, button])
    for which, button in controls.items():
        on([button.click], partial(move, which), [visitor, who])
