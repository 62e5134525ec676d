from dataclasses import dataclass

import pytest

from keras_intraspeech.checks import choice, setting
from keras_intraspeech.recipes.settings import shortened, with_overrides
from tests import tiny


@dataclass(frozen=True)
class Settings:
    steps: int = setting(10, 1, 5000)
    rate: float = setting(0.1, 0, 1)
    estimator: str = choice("vmpo", "reinforce")
    preset: str = "built_in"


def test_text_is_read_as_each_settings_type():
    changes = {"steps": " 2e3", "rate": 1, "estimator": "REINFORCE", "preset": "My/Folder"}
    changed = with_overrides(Settings(), changes)
    assert changed == Settings(2000, 1.0, "reinforce", "My/Folder")
    assert (type(changed.steps), type(changed.rate)) == (int, float)


@pytest.mark.parametrize(
    "key, text, cause",
    [
        ("step", "1", "Did you mean 'steps'"),
        ("steps", "0", "from 1 to 5,000"),
        ("steps", "1.5", "whole number"),
        ("steps", "inf", "whole number"),
        ("rate", "nan", "rate must be a number"),
        ("rate", "", "rate must be a number"),
        ("estimator", "vmp", "Did you mean 'vmpo'"),
    ],
)
def test_a_bad_value_is_named(key, text, cause):
    with pytest.raises(ValueError, match=cause):
        with_overrides(Settings(), {key: text})


def test_a_models_own_text_is_shortened_until_it_fits():
    preprocessor = tiny.model("LanguagePrior").preprocessor
    texts = ["a red ball", "go to a red ball", "a a 蓝蓝"]
    assert shortened(texts, preprocessor) == ["a red ball", "go to a red", "a a"]
