from keras_intraspeech.training import NamingTrainer
from tests import tiny


def test_the_trunk_learns_and_the_decoder_waits():
    captioner = tiny.model("Captioner")
    parts = captioner.backbone.trunk, captioner.backbone.decoder
    before = [part.get_weights() for part in parts]
    trainer = NamingTrainer(captioner)
    trainer.compile("adam")
    losses = trainer.fit(*tiny.pictures(8), epochs=5, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    changed = [tiny.changed(a, b.get_weights()) for a, b in zip(before, parts, strict=True)]
    assert changed == [True, False]
