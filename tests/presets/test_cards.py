import pytest
from huggingface_hub import ModelCard

from keras_intraspeech.presets import model_card
from keras_intraspeech.presets.cards import hub_card, without_local_paths


def test_the_hub_client_reads_the_card():
    sections = {"Data": "Frames: 100.", "Limits": "Toys only."}
    card = ModelCard(model_card("mine", "Captioner", "Says what it sees.", sections, tags=["a: b"]))
    assert card.data.to_dict() == {
        "library_name": "keras-intraspeech",
        "pipeline_tag": "image-to-text",
        "tags": ["keras", "a: b"],
    }
    assert 'kis.Captioner.from_preset("mine")' in card.text
    assert card.text.endswith("## Data\n\nFrames: 100.\n\n## Limits\n\nToys only.\n")


def test_a_licence_and_a_base_model():
    assert ModelCard(model_card("a", "Agent", "", license="mit")).data.license == "mit"
    text = model_card("a", "Agent", "", license_name="research-only", base_model="hf://lab/b@v1")
    data = ModelCard(text).data
    assert (data.license, data.license_name, data.base_model) == ("other", "research-only", "lab/b")
    with pytest.raises(ValueError, match="small letters"):
        model_card("a", "Agent", "", license_name="Research use")


def test_a_parents_credit_joins_the_new_data():
    sections = {"Scores": "0.61", "Data": "Theirs.\n\n### Terms\n\nAsk.", "Citation": "Cite."}
    parent = model_card("old", "Captioner", "Old.", sections, license="cc-by-4.0")
    card = ModelCard(model_card("new", "Captioner", "New.", {"Data": "Mine."}, parent=parent))
    assert card.data.license == "cc-by-4.0"
    assert card.text.endswith(
        "```\n\n## Data\n\nMine.\n\nTheirs.\n\n### Terms\n\nAsk.\n\n## Citation\n\nCite.\n"
    )


def test_the_zoos_licence_is_credited_and_not_imposed():
    card = model_card("old", "Agent", "", license="apache-2.0")
    for name in ("child", "grandchild"):
        card = model_card(name, "Agent", "", parent=card)
        assert ModelCard(card).data.license is None
        assert card.count("Apache License") == 1


@pytest.mark.parametrize("front", ["", "---\ntags: [\n---\n", "---\n- a\n---\n"])
def test_a_parent_that_states_no_licence_is_given_none(front):
    card = ModelCard(model_card("new", "Agent", "", parent=f"{front}## DATA\r\n\r\nTheirs.\r\n"))
    assert card.data.license is None
    assert card.text.endswith("## DATA\n\nTheirs.\n")


@pytest.mark.parametrize("end", ["\r\n", "\r", " \n"])
def test_other_line_ends_keep_the_licence(end):
    text = model_card("a", "Agent", "", license="mit").replace("\n", end)
    card = ModelCard(hub_card(text, "hf://me/b", "Agent", True, None))
    assert card.data.license == "mit" and "# b\n" in card.text


def test_a_users_own_card_gains_front_matter_and_an_example():
    card = ModelCard(hub_card("# Birds\r\n\r\nMine.", "hf://me/b", "Captioner", True, "hf://lab/t"))
    assert card.data.to_dict() == {
        "base_model": "lab/t",
        "library_name": "keras-intraspeech",
        "pipeline_tag": "image-to-text",
    }
    assert card.text.startswith("\n# Birds\n\nMine.")
    assert 'kis.Captioner.from_preset("hf://me/b")' in card.text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("--images /home/ada/birds --out DIR", "--images PATH --out DIR"),
        ("--images '/home/ada/My Birds' -h", "--images 'PATH' -h"),
        ("--set vqvae=/data/x.", "--set vqvae=PATH."),
        (r"From C:\Users\ada\x.csv, `~/birds` (file:///a/b)", "From PATH, `PATH` (PATH)"),
        ("hf://me/a, https://a.org/b/c, [it](/me/a), 3 / 4, images/s, `/`", None),
    ],
)
def test_local_paths_are_removed_and_nothing_else(text, expected):
    assert without_local_paths(text) == (expected or text)
