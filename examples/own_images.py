"""Train a captioner for a folder of your own images, of which only some have captions.

    python examples/own_images.py captions.csv photos --out my_captioner

By default it downloads a frozen vision tower from the Hugging Face Hub. Run again, it resumes.
"""

import argparse

import keras_intraspeech as kis

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("captions")
parser.add_argument("images")
parser.add_argument("--out", default="my_captioner")
parser.add_argument("--tower", help="hf://owner/repo, or resnet")
parser.add_argument("--steps", type=int, help="of each stage; by default as the data suggests")
arguments = parser.parse_args()

# It learns from the captions, then from the other images, and keeps whichever validates better.
steps = {"steps": arguments.steps, "semi_supervised_steps": arguments.steps}
result = kis.train_captioner(
    arguments.captions,
    arguments.images,
    arguments.out,
    tower=arguments.tower,
    overrides=steps if arguments.steps else None,
)
print("Kept:", result.scores["kept"])

paths = kis.data.images_in(arguments.images)[:5]
for path, caption in zip(
    paths, kis.Captioner.from_preset(result.preset).generate(paths), strict=True
):
    print(path, "|", caption)
