import pytest
from gymnasium.vector import utils

from keras_intraspeech.worlds.spaces import Sentence


def test_shared_memory_holds_a_text_whole_or_refuses_it():
    space = Sentence()
    memory = utils.create_shared_memory(space, n=1)
    utils.write_to_shared_memory(space, 0, "ä" * 256, memory)
    assert list(utils.read_from_shared_memory(space, memory, n=1)) == ["ä" * 256]
    with pytest.raises(ValueError, match="at most 256 characters, not 257"):
        utils.write_to_shared_memory(space, 0, "a" * 257, memory)
