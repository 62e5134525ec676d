import keras_intraspeech as kis
from keras_intraspeech.presets import zoo as shipped


def test_each_preset_is_listed(run, zoo, monkeypatch):
    folders = {"whole[red]" + "x" * 90: zoo / "captioner", "bare": zoo / "weightless"}
    monkeypatch.setattr(shipped, "builtin_folders", lambda: folders)
    count = kis.Captioner.from_preset(zoo / "captioner").count_params()
    assert run("presets", "--json").json == [
        {"name": name, "class": "Captioner", "parameters": count, "has_weights": name != "bare"}
        for name in folders
    ]
    assert [line.split() for line in run("presets").out.splitlines()[2:]] == [
        [name, "Captioner", f"{count:,}", "no" if name == "bare" else "yes"] for name in folders
    ]
