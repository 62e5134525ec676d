from huggingface_hub import ModelCard

from keras_intraspeech.presets import model_card


def test_the_hub_client_reads_the_card():
    sections = {"Data": "Frames: 100.", "Limits": "Toys only."}
    card = ModelCard(model_card("mine", "Captioner", "Says what it sees.", sections, tags=["a: b"]))
    assert card.data.to_dict() == {
        "library_name": "keras-intraspeech",
        "license": "apache-2.0",
        "tags": ["keras", "a: b"],
    }
    assert 'kis.Captioner.from_preset("mine")' in card.text
    assert card.text.endswith("## Data\n\nFrames: 100.\n\n## Limits\n\nToys only.\n")
