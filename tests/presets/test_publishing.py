"""`push_to_hub`, and which card a model takes with it."""

import keras
import numpy as np
import pytest
from huggingface_hub import ModelCard

import keras_intraspeech as kis
from keras_intraspeech.presets import folders, model_card
from tests import tiny
from tests.hub import READER, WRITER

SECTIONS = {"Scores": "CIDEr-D 0.61.", "Data": "Photos by Ada Field. Research use only."}
IMAGES, CAPTIONS = tiny.pictures(3)


@pytest.fixture
def scored(tmp_path):
    card = model_card("mine", "Captioner", "Best of all.", SECTIONS, license_name="research-only")
    tiny.model("Captioner").save_to_preset(tmp_path / "mine", "float16", card, description="Best.")
    return tmp_path / "mine"


def pushed_card(hub, name="me/pushed"):
    return ModelCard(hub.repositories[name].files[folders.CARD].decode())


def nudge(model):
    weight = model.backbone.weights[0]
    weight.assign(weight + 1e-6)


def assert_credit_without_scores(card):
    assert (card.data.license, card.data.license_name) == ("other", "research-only")
    assert card.text.count(SECTIONS["Data"]) == 1
    assert "0.61" not in card.text and "Best" not in card.text


@pytest.mark.parametrize("name", tiny.SIZES)
def test_every_class_makes_the_round_trip(hub, name):
    model = tiny.model(name)
    address = model.push_to_hub("me/pushed", token=WRITER)
    assert address == f"hf://me/pushed@{hub.repositories['me/pushed'].refs['main']}"
    loaded = getattr(kis, name).from_preset("hf://me/pushed")
    assert not tiny.changed(model.get_weights(), loaded.get_weights())
    assert f'kis.{name}.from_preset("hf://me/pushed")' in pushed_card(hub).text
    assert pushed_card(hub).data.library_name == "keras-intraspeech"


def test_an_earlier_push_stays_at_its_revision_and_leaves_no_stale_file(hub, tmp_path):
    first, second = (tiny.model("LanguagePrior", seed) for seed in (0, 1))
    np.savez(tmp_path / "frames.npz", frames=IMAGES)
    first.keepsakes = (tmp_path / "frames.npz").read_bytes()
    _, commit = first.push_to_hub("me/pushed", token=WRITER).split("@")
    repository = hub.repositories["me/pushed"]
    repository.commit(repository.files | {"NOTES.md": b"mine"})
    second.push_to_hub("hf://me/pushed", token=WRITER)
    kept = {*folders.FILES, "NOTES.md", ".gitattributes"} - {folders.KEEPSAKES}
    assert set(repository.files) == kept
    old = kis.LanguagePrior.from_preset("hf://me/pushed", revision=commit)
    assert old.keepsakes == first.keepsakes
    assert not tiny.changed(first.get_weights(), old.get_weights())


def test_an_unchanged_model_keeps_its_card_and_its_files(hub, scored):
    kis.Captioner.from_preset(scored).push_to_hub("me/pushed", token=WRITER)
    card, files = pushed_card(hub), hub.repositories["me/pushed"].files
    assert all(text in card.text for text in ("# pushed\n", "Best of all.", *SECTIONS.values()))
    assert (card.data.license_name, card.data.pipeline_tag) == ("research-only", "image-to-text")
    assert files[folders.WEIGHTS] == (scored / folders.WEIGHTS).read_bytes()
    assert not any(str(scored.parent).encode() in content for content in files.values())

    kis.Captioner.from_preset("hf://me/pushed").push_to_hub("you/copy", token=WRITER)
    assert pushed_card(hub, "you/copy").text == card.text.replace("me/pushed", "you/copy").replace(
        "# pushed", "# copy"
    )


@pytest.mark.parametrize("change", ["weights", "sampler", "bfloat16"])
def test_a_changed_model_keeps_the_credit_and_drops_the_scores(hub, scored, change):
    model = kis.Captioner.from_preset(scored, dtype="bfloat16" if change == "bfloat16" else None)
    if change == "weights":
        nudge(model)
    elif change == "sampler":
        model.default_sampler = "beam"
    model.push_to_hub("me/pushed", token=WRITER)
    assert_credit_without_scores(pushed_card(hub))
    assert b"Best" not in hub.repositories["me/pushed"].files[folders.METADATA]


def test_credit_outlives_generations_of_folders_and_keras_files(scored, tmp_path):
    kis.Captioner.from_preset(scored).save(tmp_path / "x.keras")
    model = keras.saving.load_model(tmp_path / "x.keras")
    model.save_to_preset(tmp_path / "same")
    assert "0.61" in (tmp_path / "same" / folders.CARD).read_text()
    for folder in (scored, tmp_path / "third"):
        nudge(model)
        model.save_to_preset(folder)
        assert_credit_without_scores(ModelCard.load(folder / folders.CARD))
        model = kis.Captioner.from_preset(folder)


def test_a_card_that_was_edited_for_other_weights_is_not_pushed(hub, scored):
    card = scored / folders.CARD
    card.write_text(card.read_text() + "\n## Notes\n\nMine.\n")
    model = kis.Captioner.from_preset(scored)
    nudge(model)
    model.save_to_preset(scored)
    model.push_to_hub("me/pushed", token=WRITER)
    assert_credit_without_scores(pushed_card(hub))


def test_a_tower_is_the_base_model_and_is_not_uploaded(hub, hub_tower):
    captioner = kis.Captioner.from_tokenizer(tiny.TOKENIZER, tower=hub_tower, **tiny.TEXT)
    captioner.push_to_hub("me/pushed", token=WRITER, card="My own words.")
    assert f"hf://{pushed_card(hub).data.base_model}" == hub_tower.address
    loaded = kis.Captioner.from_preset("hf://me/pushed")
    assert loaded.count_params() == captioner.backbone.count_params()
    assert loaded.preprocessor.tower.get_config() == hub_tower.pinned().get_config()


@pytest.mark.parametrize("token", [None, READER, "hf_expired"])
def test_a_refused_token_uploads_nothing(hub, token):
    with pytest.raises(PermissionError, match="refused the token.*write to hf://me/pushed"):
        tiny.model("LanguagePrior").push_to_hub("me/pushed", token=token)
    assert not hub.repositories
