from dataclasses import replace

import pytest

import keras_intraspeech as kis
from keras_intraspeech import recipes
from keras_intraspeech.data.caption_files.collection import Picture
from keras_intraspeech.recipes import photos
from keras_intraspeech.recipes.job import Job
from keras_intraspeech.recipes.photo_training import Wording


def names(pictures):
    return {picture.path.rsplit("/", 1)[1] for picture in pictures}


def test_no_development_image_is_trained_or_selected_on(shared_data, monkeypatch):
    monkeypatch.setenv("INTRASPEECH_DATA", str(shared_data))
    published = photos._published(photos._SOURCES["captioner_flickr8k"])
    development = set((shared_data / "flickr8k/Flickr_8k.devImages.txt").read_text().split())
    settings = replace(photos.Settings(), captioned_images=400, captions_each=1)
    found = photos.divided(published, settings, 0)
    assert names(found.test) == development
    assert not development & names([*found.train, *found.validation, *found.unlabeled])
    assert [len(p.captions) for p in (*found.train, *found.validation)] == [1] * 400
    assert len(found.unlabeled) == len(published.train) - 400
    assert not any(picture.captions for picture in found.unlabeled)


def test_the_card_credits_the_data(shared_data, hub_tower, tmp_path, monkeypatch):
    monkeypatch.setenv("INTRASPEECH_DATA", str(shared_data))
    monkeypatch.setattr(Job, "fit", lambda *_: None)
    sizes = dict(captioned_images=20, unlabeled_images=4, scored_images=4, tower_side=32)
    sizes |= dict(hidden_dim=8, num_layers=1, steps=2, semi_supervised_steps=2, pool=8)
    sizes |= dict(tower=hub_tower.address)
    result = recipes.train("captioner_aerial", tmp_path, overrides=sizes, verbose=0)
    card = (tmp_path / "README.md").read_text()
    assert all(text in card for text in ("Newsam", "research-only", "on 4 development images"))
    assert f"| {result.scores['nearest_cider']:.3f} | " in card and "interval" not in card
    assert "cut each caption to its first" in card
    ours, shipped = (
        kis.Captioner.from_preset(p).preprocessor for p in (tmp_path, "captioner_aerial")
    )
    assert ours.tokenizer.stop_words == shipped.tokenizer.stop_words

    other = tmp_path / "other" / "ucm-captions"
    other.mkdir(parents=True)
    (other / "images").symlink_to(shared_data / "ucm-captions/images")
    text = (shared_data / "ucm-captions/dataset.json").read_text()
    (other / "dataset.json").write_text(text.replace("farmland", "cropland"))
    monkeypatch.setenv("INTRASPEECH_DATA", str(other.parent))
    with pytest.raises(ValueError, match="images and captions"):
        recipes.train("captioner_aerial", tmp_path, overrides=sizes, verbose=0)


def test_the_shipped_recipes_cut_the_longest_hundredth_and_a_users_captions_stay_whole():
    tokenizer = kis.data.Tokenizer.from_words(["a"])
    pictures = [Picture("a.jpg", "", ("a " * 9,) * 1000 + ("a " * 20,))]
    assert photos.WORDING.length(tokenizer, pictures, pytest.fail) == 10
    assert Wording().length(tokenizer, pictures, pytest.fail) == 21


def test_absent_data_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("INTRASPEECH_DATA", str(tmp_path))
    with pytest.raises(ValueError, match="INTRASPEECH_DATA"):
        recipes.train("captioner_aerial", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "least"),
    [("captioner_flickr8k", 0.4), ("captioner_aerial", 2.5)],
)
def test_a_shipped_captioner_describes_development_images(shared_data, monkeypatch, name, least):
    """This downloads the public tower."""
    monkeypatch.setenv("INTRASPEECH_DATA", str(shared_data))
    development = photos._published(photos._SOURCES[name]).validation
    pictures = development[:: len(development) // 32][:32]
    said = kis.Captioner.from_preset(name).generate([picture.path for picture in pictures])
    assert kis.evaluation.caption_metrics(said, [p.captions for p in pictures])["cider"] > least
