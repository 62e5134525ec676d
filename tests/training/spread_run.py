"""A resumable run that tests start on several devices, or as one of several processes."""

import json
import sys

import keras
import numpy as np
import psutil

from keras_intraspeech.distribution import distribute


def run(folder, epochs, source="mix"):
    """Returns the history and weights, the images that it read, and its number of saves."""
    import keras_intraspeech as kis
    from keras_intraspeech.training.run import Run
    from tests import tiny

    images, captions = tiny.pictures(16)
    images[:, 0, 0, 0], read, saves, ends = np.arange(16), set(), [], []

    def note(pixels, rng):
        if len(pixels) < 8:
            read.add(tuple(pixels[:, 0, 0, 0].tolist()))
        return pixels

    data = kis.data.mix((images, captions), None, 8, augment=note)
    if source == "tf.data":
        import tensorflow as tf

        data = tf.data.Dataset.from_tensor_slices((images, captions)).batch(8)
    trainer = kis.training.DropoutTrainer(tiny.model("Captioner"), 0, 0.5)
    optimizer = kis.models.optimizer.default_optimizer()
    trainer.compile(optimizer, steps_per_execution=2)
    callbacks = [
        keras.callbacks.LambdaCallback(on_train_batch_end=lambda step, logs: ends.append(step)),
        keras.callbacks.TerminateOnNaN(),
        keras.callbacks.EarlyStopping(patience=9),
        keras.callbacks.ReduceLROnPlateau(patience=9),
    ]
    save = Run._save
    Run._save = lambda *arguments: saves.append(save(*arguments))
    try:
        options = dict(validation_data=data, callbacks=callbacks, run_dir=folder, verbose=0)
        losses = trainer.fit(data, epochs=epochs, **options).history["val_loss"]
    finally:
        Run._save = save
    sockets = psutil.Process().net_connections()
    return {
        "losses": losses,
        "weights": np.concatenate([w.ravel() for w in trainer.get_weights()]).tolist(),
        "said": trainer.captioner.generate(images[:2]),
        "read": sorted(read),
        "saves": len(saves),
        "ends": ends,
        "listens": sorted(
            {c.laddr.ip.removeprefix("::ffff:") for c in sockets if c.status == "LISTEN"}
        ),
    }


if __name__ == "__main__":
    devices, folder, epochs, source, out = sys.argv[1:]
    with distribute(devices), open(out, "w") as file:
        json.dump(run(folder, int(epochs), source), file)
