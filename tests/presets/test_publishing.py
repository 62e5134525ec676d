"""`push_to_hub`, and which card a model takes with it."""

import keras
import numpy as np
import pytest
from huggingface_hub import ModelCard

import keras_intraspeech as kis
from keras_intraspeech.presets import folders, model_card, preset_folder
from keras_intraspeech.presets.publishing import hub_files, upload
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


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=() if n == "Captioner" else pytest.mark.slow) for n in tiny.SIZES],
)
def test_every_class_makes_the_round_trip(hub, name):
    model = tiny.model(name)
    address = model.push_to_hub("me/pushed", token=WRITER)
    assert address == f"hf://me/pushed@{hub.repositories['me/pushed'].refs['main']}"
    assert hub.repositories["me/pushed"].private
    loaded = getattr(kis, name).from_preset("hf://me/pushed", token=READER)
    assert not tiny.changed(model.get_weights(), loaded.get_weights())
    assert f'kis.{name}.from_preset("hf://me/pushed")' in pushed_card(hub).text
    assert pushed_card(hub).data.library_name == "keras-intraspeech"
    assert pushed_card(hub).data.license is None


def test_an_earlier_push_stays_at_its_revision_and_leaves_no_stale_file(hub, tmp_path):
    first, second = (tiny.model("LanguagePrior", seed) for seed in (0, 1))
    np.savez(tmp_path / "frames.npz", frames=IMAGES)
    first.keepsakes = (tmp_path / "frames.npz").read_bytes()
    _, commit = first.push_to_hub("me/pushed", False, token=WRITER).split("@")
    repository = hub.repositories["me/pushed"]
    repository.commit(repository.files | {"NOTES.md": b"mine"})
    second.push_to_hub("hf://me/pushed", token=WRITER)
    kept = {*folders.FILES, "NOTES.md", ".gitattributes"} - {folders.KEEPSAKES}
    assert set(repository.files) == kept
    old = kis.LanguagePrior.from_preset("hf://me/pushed", revision=commit)
    assert old.keepsakes == first.keepsakes
    assert not tiny.changed(first.get_weights(), old.get_weights())


def test_an_unchanged_model_keeps_its_card_and_its_files(hub, scored):
    kis.Captioner.from_preset(scored).push_to_hub("me/pushed", False, token=WRITER)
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
    with pytest.warns(UserWarning, match="README.edited"):
        model.save_to_preset(scored)
    model.push_to_hub("me/pushed", token=WRITER)
    assert_credit_without_scores(pushed_card(hub))


def test_a_tower_is_the_base_model_and_is_not_uploaded(hub, hub_tower):
    captioner = kis.Captioner.from_tokenizer(tiny.TOKENIZER, tower=hub_tower, **tiny.TEXT)
    captioner.push_to_hub("me/pushed", token=WRITER, card="My own words.")
    assert f"hf://{pushed_card(hub).data.base_model}" == hub_tower.address
    loaded = kis.Captioner.from_preset("hf://me/pushed", token=READER)
    assert loaded.count_params() == captioner.backbone.count_params()
    assert loaded.preprocessor.tower.get_config() == hub_tower.pinned().get_config()


@pytest.mark.parametrize("token", [None, READER, "hf_expired"])
def test_a_refused_token_uploads_nothing(hub, token):
    with pytest.raises(PermissionError, match="refused the token.*write to hf://me/pushed"):
        tiny.model("LanguagePrior").push_to_hub("me/pushed", token=token)
    assert not hub.repositories


def shipped(name="prior_toyhouse"):
    return hub_files(preset_folder(name), "me/pushed")


KERAS_HUBS = dict.fromkeys(["config.json", "task.json", "metadata.json", "model.weights.h5"], b"{}")
THEIRS = {
    "KerasHub": lambda: KERAS_HUBS,
    "a card": lambda: {"README.md": b"Theirs"},
    "bare weights": lambda: {"model.weights.h5": b"theirs"},
    "other weights": lambda: {"model.safetensors": b"theirs"},
    "another class": lambda: shipped("listener_toyhouse"),
    "an edited card": lambda: shipped() | {folders.CARD: b"Edited on the Hub"},
    "swapped weights": lambda: shipped() | {folders.WEIGHTS: b"theirs"},
    "an added file": lambda: shipped() | {folders.KEEPSAKES: b"theirs"},
}


@pytest.mark.parametrize("held", THEIRS)
def test_only_an_earlier_upload_is_replaced_unasked(hub, held):
    commit = hub.add("me/pushed", THEIRS[held]())
    with pytest.raises(ValueError, match="hf://me/pushed holds .* --overwrite"):
        upload(shipped(), "me/pushed", token=WRITER)
    assert hub.repositories["me/pushed"].refs["main"] == commit
    upload(shipped(), "me/pushed", token=WRITER, overwrite=True)
    assert hub.repositories["me/pushed"].files.items() >= shipped().items()


def test_an_architecture_does_not_replace_trained_weights(hub):
    upload(shipped(), "me/pushed", token=WRITER)
    with pytest.raises(ValueError, match="holds a trained LanguagePrior"):
        upload(shipped("prior_paper_size"), "me/pushed", token=WRITER)


def test_a_commit_that_lands_meanwhile_is_not_overwritten(hub, monkeypatch):
    def listed(*arguments, **options):
        hub.add("me/pushed", {"README.md": b"Theirs"})
        return []

    monkeypatch.setattr("huggingface_hub.HfApi.list_repo_files", listed)
    with pytest.raises(OSError, match="412"):
        upload(shipped(), "me/pushed", token=WRITER)
    assert hub.repositories["me/pushed"].files == {"README.md": b"Theirs"}


def test_frames_go_to_a_public_repository_only_when_asked(hub):
    model = tiny.model("LanguagePrior")
    hub.add("me/pushed", {"LICENSE": b"Mine"})
    model.push_to_hub("me/pushed", token=WRITER)
    model.keepsakes = b"frames"
    with pytest.raises(ValueError, match="is public.*frames.*private=False"):
        model.push_to_hub("me/pushed", token=WRITER)
    assert folders.KEEPSAKES not in hub.repositories["me/pushed"].files
    model.push_to_hub("me/pushed", private=False, token=WRITER)
    assert hub.repositories["me/pushed"].files[folders.KEEPSAKES] == b"frames"
