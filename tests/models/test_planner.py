import keras
import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech.tokens import END, PAD
from tests import tiny

WORDS = ["red", "green", "blue", "white"]
IMAGES, CAPTIONS = tiny.pictures(4, seed=5)


def painter_with(maps):
    """A painter whose reader finds these log-odds `[rows, columns, 2]` in any image."""
    reader = tiny.model("Captioner", image_size=(24, 32), names=[7, 9])
    vqvae = tiny.model("VQVAE", image_size=(24, 32))
    painter = tiny.model("ImageTransformer", vqvae=vqvae, reader=reader)
    logits = keras.ops.convert_to_tensor(np.float32(maps).reshape(1, -1, 2))
    painter.backbone.planner.reader.word_logits = lambda *_: logits
    return painter.backbone.planner


def things(planner):
    plan = tiny.compiled(planner.read, np.zeros((1, 24, 32, 3), np.uint8))[0].tolist()
    end = plan.index(END)
    assert set(plan[end + 1 :]) == {PAD}
    fields = np.reshape(plan[:end], (-1, 5)) - planner._starts
    return fields[:, [0, 2, 3, 4]].tolist()


def test_a_plan_lists_the_clearest_thing_first_at_the_centre_of_its_best_place():
    maps = np.full((6, 8, 2), -20.0)
    maps[1, 1:3, 0], maps[4, 6, 1], maps[0, 0, 1] = (-2.5, -2.4), 2, 1
    assert things(painter_with(maps)) == [[1, 3, 9, 13], [0, 0, 3, 4]]


def test_a_faint_thing_is_left_out():
    maps = np.full((6, 8, 2), -20.0)
    maps[2, 2] = -3.5, -0.5
    assert things(painter_with(maps)) == [[1, 1, 5, 5]]


def test_hints_move_with_their_thing_and_an_empty_plan_gives_none():
    planner = painter_with(np.zeros((6, 8, 2)))
    plans = np.full((3, planner.length), PAD, np.int32)
    plans[:2, :5], plans[:2, 5], plans[2, 0] = planner._starts + [0, 4, 1, 5, 5], END, END
    plans[1, 4] += 4
    hints = tiny.compiled(planner.hints, plans).reshape(3, 6, 8, -1)
    nearness = tiny.compiled(planner.nearness, plans).reshape(3, 6, 8)
    np.testing.assert_allclose(hints[0, :, :-2], hints[1, :, 2:], atol=1e-6)
    assert (nearness[0, 2, 2], nearness[1, 2, 4]) == (1, 1)
    assert hints[0].any() and not hints[2].any() and not nearness[2].any()


@pytest.fixture(scope="module")
def painter():
    """Its reader takes the colours for names."""
    reader = kis.Captioner.from_tokenizer(
        kis.data.Tokenizer.from_words([*WORDS, "a", "ball"], ["a", "ball"]),
        **tiny.SIZES["Captioner"],
    )
    naming = kis.training.NamingTrainer(reader)
    naming.compile(keras.optimizers.Adam(0.05))
    naming.fit(*tiny.pictures(40), steps_per_epoch=100, verbose=0)
    painter = tiny.model("ImageTransformer", reader=reader, text_dim=16)
    painter.compile(keras.optimizers.Adam(0.01, global_clipnorm=1.0))
    painter.fit(*tiny.pictures(1200), batch_size=32, steps_per_epoch=300, verbose=0)
    assert not tiny.changed(reader.get_weights(), painter.backbone.planner.reader.get_weights())
    return painter


def test_it_draws_and_ranks_by_way_of_a_plan_and_keeps_it_in_a_preset(painter, tmp_path):
    scores = painter.score(IMAGES.repeat(4, axis=0), CAPTIONS * 4)
    assert scores.reshape(4, 4).argmax(axis=1).tolist() == [0, 1, 2, 3]
    drawn = painter.generate(CAPTIONS * 2, temperature=0.3, guidance=1.5)
    distances = drawn.mean(axis=(1, 2))[:, None] - list(tiny.COLORS.values())
    assert np.abs(distances).sum(axis=-1).argmin(axis=1).tolist() == [0, 1, 2, 3] * 2
    painter.save_to_preset(tmp_path)
    again = kis.ImageTransformer.from_preset(tmp_path).score(IMAGES.repeat(4, axis=0), CAPTIONS * 4)
    np.testing.assert_allclose(again, scores, rtol=1e-5)


def test_chosen_tiles_score_as_in_the_whole_image_if_all_before_them_are_chosen(painter):
    backbone, coded = painter.backbone, painter.encode(IMAGES)
    rng, count = np.random.default_rng(0), backbone.decoder.steps - 2
    places = np.int32([rng.permutation(count) for _ in IMAGES])

    def surprise(codes, plans, places=None):
        hints = backbone.planner.hints(plans, places)
        return backbone.decoder.surprise(codes, backbone._codebooks, hints, None, places=places)

    whole, some = (tiny.compiled(surprise, *coded.values(), *more) for more in ([], [places]))
    np.testing.assert_allclose(some, np.take_along_axis(whole, places, 1), atol=1e-3)


def test_encoded_images_give_the_loss_of_the_images(painter):
    trainer = kis.training.ImageTrainer(painter)
    losses = [trainer.evaluate(x, CAPTIONS, verbose=0) for x in (IMAGES, painter.encode(IMAGES))]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)
    pair = painter.encode(IMAGES), CAPTIONS
    assert trainer.evaluate(pair, verbose=0) == pytest.approx(losses[1], rel=1e-4)


def test_what_another_model_encoded_is_refused(painter):
    codes, plans = painter.encode(IMAGES).values()
    for name, coded in [
        ("plans", dict(codes=codes)),
        ("plans", dict(codes=codes, plans=plans + 10_000)),
        ("codes", dict(codes=codes + 10_000, plans=plans)),
        ("codes", dict(codes=codes[:, 1:], plans=plans)),
    ]:
        with pytest.raises(ValueError, match=f'needs "{name}" of the shape'):
            kis.training.PlanTrainer(painter).fit(coded, CAPTIONS, verbose=0)


def test_it_takes_texts_as_long_as_its_readers():
    reader = tiny.model("Captioner", sequence_length=20)
    painter = kis.ImageTransformer.from_tokenizer(tiny.TOKENIZER, tiny.model("VQVAE"), reader)
    assert painter.preprocessor.sequence_length == 20
    with pytest.raises(ValueError, match="captioner's sequence length of 21. Build"):
        kis.GenerativeSpeech(tiny.model("Captioner", sequence_length=21), painter)


@pytest.mark.parametrize("draws", [False, True])
def test_plans_and_tiles_each_train_only_their_own_part(draws):
    painter = tiny.model("ImageTransformer", reader=tiny.model("Captioner"))
    backbone, planner = painter.backbone, painter.backbone.planner
    parts = planner.decoder, backbone.encoder, planner.hinter, planner.reader, backbone.decoder
    before = [part.get_weights() for part in parts]
    trainer = (
        kis.training.ImageTrainer(painter, tiles=2) if draws else kis.training.PlanTrainer(painter)
    )
    trainer.fit(painter.encode(IMAGES), CAPTIONS, verbose=0)
    changed = [tiny.changed(a, b.get_weights()) for a, b in zip(before, parts, strict=True)]
    assert changed == [not draws, not draws, draws, False, draws]


def test_a_missing_or_unfit_reader_is_named():
    with pytest.raises(ValueError, match="has no plans"):
        kis.training.PlanTrainer(tiny.model("ImageTransformer"))
    with pytest.raises(ValueError, match="tiles needs an image transformer with plans"):
        kis.training.ImageTrainer(tiny.model("ImageTransformer"), tiles=1)
    for reader in ("captioner_toyhouse", tiny.model("Captioner", image_size=(4, 8))):
        with pytest.raises(ValueError, match="reader must be a kis.Captioner"):
            tiny.model("ImageTransformer", reader=reader)
