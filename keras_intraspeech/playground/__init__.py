"""The web page of `intraspeech play`. It needs the `play` extra."""

from typing import Any

import gradio as gr
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import HTMLResponse

from keras_intraspeech.playground.pictures_tab import pictures_tab
from keras_intraspeech.playground.program_tab import program_tab
from keras_intraspeech.playground.talk_tab import talk_tab
from keras_intraspeech.playground.teach_tab import teach_tab
from keras_intraspeech.playground.visitor import Visitor

HOST = "127.0.0.1"
_HOUR = 3600
_OWN_CONTENT = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'"
_STYLE = """
.gradio-container { overflow: clip !important }
#order-bar { position: sticky; top: 0; z-index: 9; flex-wrap: nowrap; gap: 6px; padding: 6px 0;
  background: var(--body-background-fill) }
#preset .empty { min-height: 70px }
.locks[inert] { opacity: 0.6 }
#lesson .frames { display: grid; grid-template-columns: repeat(auto-fill, minmax(140px, 1fr));
  gap: 12px }
#lesson figure, #lesson img { margin: 0; width: 100%; image-rendering: pixelated;
  overflow-wrap: anywhere }
"""
_ASK_FIRST = b"""<script>addEventListener("beforeunload", event => {
  if (window.hasWorkToLose) { event.preventDefault(); event.stopImmediatePropagation() }
})</script>"""


def build_page() -> gr.Blocks:
    """Returns the page. Each visitor gets a house and a pupil of their own."""
    title = "Intra-agent speech"
    with gr.Blocks(title=title, analytics_enabled=False, delete_cache=(_HOUR, _HOUR)) as page:
        gr.Markdown(
            f"# {title}\nThis agent was never shown what to do with a drum or a teddy. "
            "It only learned to talk about them."
        )
        visitor = gr.State(Visitor())
        # Gradio frees a state only if it has been written.
        page.load(lambda own: own, visitor, visitor, api_visibility="private")
        with gr.Tab("Talk to the agent"):
            talk_tab(page, visitor)
        with gr.Tab("Teach a word"):
            teach_tab(page, visitor)
        with gr.Tab("Caption and imagine"):
            pictures_tab()
        with gr.Tab("Run a program"):
            program_tab(visitor)
    return page


def start_playground(port: int | None = None) -> tuple[gr.Blocks, str]:
    """Serves the page in the background, and returns it and its address. Its `close` stops it.

    Args:
        port: By default, the first free one from 7860.
    """
    page = build_page()
    middleware = [
        # Another site's name must not come to stand for this address.
        Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"]),
        Middleware(BaseHTTPMiddleware, dispatch=_forbid_other_hosts),
        Middleware(BaseHTTPMiddleware, dispatch=_ask_before_leaving),
    ]
    _, address, _ = page.launch(
        server_name=HOST,
        server_port=port,
        share=False,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
        prevent_thread_lock=True,
        quiet=True,
        max_file_size="50mb",
        footer_links=[],
        theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]).set(
            body_text_color_subdued="*neutral_600",
            input_placeholder_color="*neutral_500",
            input_placeholder_color_dark="*neutral_400",
        ),
        css=_STYLE,
        app_kwargs={"middleware": middleware},
    )
    return page, address


async def _forbid_other_hosts(request: Any, call_next: Any) -> Any:
    """Gradio's own page names scripts and fonts elsewhere, which the browser must not fetch."""
    response = await call_next(request)
    response.headers["Content-Security-Policy"] = _OWN_CONTENT
    response.headers["X-DNS-Prefetch-Control"] = "off"
    return response


async def _ask_before_leaving(request: Any, call_next: Any) -> Any:
    """Puts our listener before Gradio's, which ends the session even if the visitor stays.

    What `launch` takes as `head` would be run too late.
    """
    response = await call_next(request)
    if request.url.path != "/" or response.status_code != 200:
        return response
    page = b"".join([part async for part in response.body_iterator])
    return HTMLResponse(page.replace(b"</head>", _ASK_FIRST + b"</head>", 1))
