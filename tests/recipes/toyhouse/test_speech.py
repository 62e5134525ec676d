"""The recipes of the captioner and of the agents that it narrates, at a tiny size."""

import json

import numpy as np
import pytest

import keras_intraspeech as kis
from keras_intraspeech import recipes
from keras_intraspeech.recipes import job
from keras_intraspeech.worlds.toyhouse import KINDS
from keras_intraspeech.worlds.toyhouse.captions import MAX_WORDS
from tests import tiny

SPEECH = dict(
    captions=8,
    held_out_captions=1,
    unlabeled=8,
    naming_steps=4,
    prior_steps=1,
    supervised_steps=0,
    semi_supervised_steps=1,
    batch_size=2,
    scored_frames=8,
)


def train(name, out, overrides, **options):
    return recipes.train(name, out, overrides=overrides, verbose=0, **options)


def weights(cls, folder):
    return np.concatenate([w.ravel() for w in cls.from_preset(folder).backbone.get_weights()])


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    """A run that is paused after two steps, and then resumed."""
    out = tmp_path_factory.mktemp("speech")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(job, "STEPS_PER_CHECKPOINT", 2)
        paused = train("captioner_toyhouse", out, SPEECH, max_minutes=0)
        early = weights(kis.Captioner, out)
        return paused, early, train("captioner_toyhouse", out, SPEECH)


@pytest.fixture
def unscored(monkeypatch):
    for name in ("score_captioner", "score_wording"):
        monkeypatch.setattr(f"keras_intraspeech.recipes.toyhouse.speech.{name}", lambda *_: {})


def test_a_paused_run_leaves_a_preset_and_resumes(speech):
    paused, early, finished = speech
    assert (paused.finished, finished.finished) == (False, True)
    assert not np.allclose(early, weights(kis.Captioner, finished.preset), atol=1e-3)
    assert finished.scores["pair_coverage"]["count"] <= 8


def test_the_card_repeats_the_command_and_the_companions_are_kept(speech):
    out = speech[2].preset
    card = (out / "README.md").read_text()
    assert "--set captions=8 " in card and "license: apache-2.0" in card
    assert kis.Listener.from_preset(out / "run" / "listener_toyhouse").backbone.count_params()
    assert kis.LanguagePrior.from_preset(out / "run" / "prior_toyhouse").score(["a ball"]) < 0


def test_a_new_model_reads_and_sees_as_the_shipped_one_does(speech):
    ours, shipped = map(kis.Captioner.from_preset, [speech[2].preset, "captioner_toyhouse"])
    assert ours.preprocessor.tokenizer.get_config() == shipped.preprocessor.tokenizer.get_config()
    assert ours.backbone.trunk.sizes == shipped.backbone.trunk.sizes | {"outlines": True}
    assert all(ours.backbone.config[key] == size for key, size in shipped.backbone.config.items())


@pytest.mark.slow
def test_a_run_on_the_papers_terms_has_a_plain_captioner_and_stops_early(tmp_path, monkeypatch):
    monkeypatch.setattr(job, "STEPS_PER_CHECKPOINT", 1)
    terms = dict(floors="cluttered", naming_weight=0, listener_trunk="own", patience=1)
    terms |= dict(held_out="", naming_steps=0, semi_supervised_steps=9, semi_supervised_rate=0)
    train("captioner_toyhouse", tmp_path, SPEECH | terms | dict(late_batch_size=2))
    header = json.loads(np.load(tmp_path / "run/semi_supervised/checkpoint.npz")["header"].item())
    assert [epoch["naming_loss"] for epoch in header["epochs"]] == [0, 0]
    models = kis.Captioner.from_preset(tmp_path)
    models = models, kis.Listener.from_preset(tmp_path / "run/listener_toyhouse")
    assert tiny.changed(*(model.backbone.trunk.get_weights() for model in models))


def test_the_grammars_longest_caption_fits(speech):
    assert kis.Captioner.from_preset(speech[2].preset).preprocessor.sequence_length > MAX_WORDS


@pytest.mark.slow
def test_the_word_listener_leaves_no_stale_listener(unscored, tmp_path):
    words = SPEECH | {"late_trainer": "words", "late_batch_size": 2}
    with pytest.raises(ValueError, match="needs late_trainer=contrastive"):
        train("listener_toyhouse", tmp_path, words)
    out = train("captioner_toyhouse", tmp_path, words).preset
    assert (out / "run/prior_toyhouse").exists() and not (out / "run/listener_toyhouse").exists()


@pytest.mark.slow
def test_a_rehearsal_changes_only_the_decoder(unscored, tmp_path):
    words = SPEECH | dict(late_trainer="words", late_batch_size=2, rehearsal_frames=9)
    plain, rehearsed = (
        kis.Captioner.from_preset(
            train("captioner_toyhouse", tmp_path / str(n), words | {"rehearsal_steps": n}).preset
        ).backbone
        for n in (0, 2)
    )
    assert tiny.changed(plain.decoder.get_weights(), rehearsed.decoder.get_weights())
    assert not tiny.changed(plain.trunk.get_weights(), rehearsed.trunk.get_weights())


def test_a_rehearsal_needs_the_word_listener(tmp_path):
    with pytest.raises(ValueError, match="rehearsal_steps needs"):
        train("captioner_toyhouse", tmp_path, SPEECH | {"rehearsal_steps": 1})


def test_a_run_can_start_from_anothers_models(speech, unscored, tmp_path):
    earlier = speech[2].preset
    no_steps = {key: 0 for key in SPEECH if key.endswith("_steps")}
    train("prior_toyhouse", tmp_path, SPEECH | no_steps | {"start_from": earlier})
    np.testing.assert_array_equal(
        weights(kis.Captioner, tmp_path / "run" / "captioner_toyhouse"),
        weights(kis.Captioner, earlier),
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "change, blank",
    [
        ({"held_out_captions": 1}, {"drum", "teddy"}),
        ({"held_out": "drum"}, {"teddy"}),
        ({}, set()),
    ],
)
def test_a_name_that_is_first_taught_starts_with_a_flat_map(unscored, tmp_path, change, blank):
    untrained = SPEECH | {key: 0 for key in SPEECH if key.endswith("_steps")}
    untrained["held_out_captions"] = 0
    earlier = train("captioner_toyhouse", tmp_path / "earlier", untrained).preset
    further = untrained | change | {"start_from": earlier}
    captioner = kis.Captioner.from_preset(
        train("captioner_toyhouse", tmp_path / "on", further).preset
    )
    frames = np.random.default_rng(0).integers(256, size=(1, 72, 96, 3), dtype=np.uint8)
    tokens = {kind: captioner.preprocessor.text([kind])[:, 0].tolist() for kind in KINDS}
    assert {
        k for k, token in tokens.items() if not np.ptp(captioner.locate(frames, token))
    } == blank


@pytest.mark.parametrize(
    "recipe, key",
    [
        ("captioner_toyhouse", "start_from"),
        ("captioner_toyhouse_generative", "start_from"),
        ("agent_toyhouse_paper", "captioner"),
    ],
)
def test_a_captioner_that_knows_a_held_out_toy_is_refused(speech, tmp_path, recipe, key):
    with pytest.raises(ValueError, match="had captions of the duck"):
        train(recipe, tmp_path, {key: speech[2].preset, "held_out": "drum,duck"})


@pytest.mark.parametrize("recipe", ["captioner_toyhouse", "captioner_toyhouse_generative"])
@pytest.mark.parametrize("key", ["captions", "held_out_captions"])
def test_a_run_cannot_count_fewer_labels_than_its_start_had(speech, tmp_path, recipe, key):
    with pytest.raises(ValueError, match=f"trained with {key}={SPEECH[key]},"):
        train(recipe, tmp_path, {"start_from": speech[2].preset, key: SPEECH[key] - 1})


def test_a_run_is_not_resumed_with_other_settings(speech):
    with pytest.raises(ValueError, match="captions=8, not 9"):
        train("captioner_toyhouse", speech[2].preset, SPEECH | {"captions": 9})
    with pytest.raises(ValueError, match="seed=0, not 1"):
        train("captioner_toyhouse", speech[2].preset, SPEECH, seed=1)


def test_neither_a_users_folder_nor_a_trained_preset_is_overwritten(speech, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="not empty"):
        train("captioner_toyhouse", tmp_path, SPEECH)
    with pytest.raises(ValueError, match="holds a trained preset"):
        train("prior_toyhouse", speech[2].preset / "run" / "prior_toyhouse", SPEECH)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("design", ["paper", pytest.param("grounded", marks=pytest.mark.slow)])
def test_the_agent_sees_through_the_captioners_trunk(speech, tmp_path, monkeypatch, design):
    monkeypatch.setattr("keras_intraspeech.recipes.toyhouse.paper_agent.DEFAULT_TASKS", ["lift"])
    captioner = speech[2].preset
    settings = dict(captioner=captioner, episodes=2, steps=2, batch_size=1, scored_episodes=1)
    result = train("agent_toyhouse_paper", tmp_path, settings | {"design": design})
    assert json.loads(json.dumps(result.scores))["lift drum"]["chance_floor"] > 0
    trunks = kis.Agent.from_preset(tmp_path), kis.Captioner.from_preset(captioner)
    assert trunks[0].is_grounded == (design == "grounded")
    for ours, theirs in zip(*(m.backbone.trunk.get_weights() for m in trunks), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.slow
def test_the_grounded_design_takes_its_names_from_what_the_captioner_says(tmp_path):
    settings = dict(design="grounded", episodes=1, steps=0, batch_size=1, scored_episodes=1)
    train("agent_toyhouse_paper", tmp_path, settings)
    names = set(kis.Agent.from_preset(tmp_path).names)
    assert names >= set(KINDS) and names.isdisjoint({"lift", "go", "what", "red"})


def test_the_silent_agent_differs_only_in_the_speech_losses():
    speaking, silent = (
        recipes.default_settings(f"agent_toyhouse_{n}") for n in ("paper", "silent")
    )
    changed = {key: value for key, value in silent.items() if value != speaking[key]}
    assert changed == {"caption_weight": 0, "matching_weight": 0}
