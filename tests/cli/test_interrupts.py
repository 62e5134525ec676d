import subprocess
import sys

import pytest

PROGRAM = """
import ctypes, signal, time
from keras_intraspeech.cli import loading, main, presets

def ctrl_c():
    signal.raise_signal(signal.SIGINT)

def in_a_callback():
    ctypes.CFUNCTYPE(None)(ctrl_c)()
    for _ in range(2000):
        time.sleep(0.01)
    return []

def in_a_callback_that_was_needed():
    ctypes.CFUNCTYPE(None)(ctrl_c)()
    raise RuntimeError("no compiled object")

def in_an_import():
    def careless(name):
        try:
            ctrl_c()
        except BaseException:
            pass
    loading.import_module = careless
    loading.start_keras()
    return []

signal.signal(signal.SIGINT, signal.default_int_handler)
presets.list_presets = {}
main(["presets"])
"""


@pytest.mark.parametrize(
    "where", ["in_a_callback", "in_a_callback_that_was_needed", "in_an_import"]
)
def test_ctrl_c_is_not_lost(where):
    done = subprocess.run([sys.executable, "-c", PROGRAM.format(where)], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, b"", b"")
