import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_intraspeech.data import Caption, read_captions, read_lesson, resolve_images

RECORDS = [Caption("b.jpg", "a blue square"), Caption("a.jpg", "it's a red kite")]
FRAME = pd.DataFrame([(r.image, r.text) for r in RECORDS], [7, 3], ["image", "caption"])


@pytest.fixture
def read(tmp_path):
    def read(content, **columns):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / "a.json").write_text(text)
        return read_captions(tmp_path / "a.json", **columns)

    return read


@pytest.mark.parametrize(
    "orient", [None, "columns", "index", "records", "split", "table", "values"]
)
def test_every_orient_of_a_data_frame(read, orient):
    assert read(FRAME.to_json(orient=orient)) == RECORDS
    assert read(FRAME.assign(id=[1, 2]).to_json(orient=orient)) == RECORDS
    if orient not in ("records", "values"):
        assert read(FRAME.set_index("image").to_json(orient=orient)) == RECORDS
    if orient != "values":
        other = FRAME.set_axis(["Bild", "Titel"], axis=1).to_json(orient=orient)
        assert read(other, image_column="Bild", text_column="Titel") == RECORDS
        with pytest.raises(ValueError, match="'Bild', 'Titel'.*-column"):
            read(other)


def test_columns_and_rows_in_other_wrappings(read):
    rows = FRAME.to_dict("records")
    assert read(FRAME.to_dict("list")) == RECORDS
    for key in ("data", "images", "annotations", "captions"):
        assert read({"description": "my photos", key: rows}) == RECORDS
    assert [r.split for r in read({"train": rows[:1], "test": rows[1:]})] == ["train", "test"]
    assert read([{"image": "a.jpg", "caption": np.nan}]) == [Caption("a.jpg", "")]


@pytest.mark.parametrize("key", ["a", "17"])
@pytest.mark.parametrize("value", [{"caption": "x", "tags": "y z"}, "x", ["x"], [{"caption": "x"}]])
def test_a_mapping_from_names_without_extensions(read, key, value):
    assert read({key: value}) == [Caption(key, "x")]


@pytest.mark.parametrize("save", ["to_csv", "to_parquet", "to_json"])
def test_arrays_of_captions_as_pandas_saves_them(tmp_path, save):
    texts = ["a red kite", 'it\'s a "kite", high in the sky ' * 3 + "today", "it's up", "a\\b"]
    frame = pd.DataFrame({"file_name": ["a.jpg"], "text": [np.array(texts, object)]})
    getattr(frame, save)(tmp_path / f"metadata.{save[3:]}")
    assert read_captions(tmp_path) == [Caption("a.jpg", text) for text in texts]


def test_parquet_with_embedded_images(tmp_path):
    def save(*paths):
        images = [{"bytes": b"\xff\xd8", "path": path} for path in paths]
        FRAME.assign(image=images).to_parquet(tmp_path / "a.parquet")

    save(*FRAME.image)
    assert read_captions(tmp_path) == RECORDS
    with pytest.raises(ValueError, match="no images.*embedded in a Parquet file"):
        read_lesson(tmp_path)
    save(None, None)
    with pytest.raises(ValueError, match="a.parquet has its images embedded"):
        read_captions(tmp_path)
    (tmp_path / "a.parquet").write_text("PAR1 cut short")
    with pytest.raises(ValueError, match="Cannot read .*a.parquet as Parquet"):
        read_captions(tmp_path)


def llava(*turns):
    return [{"from": ("human", "gpt")[i % 2], "value": text} for i, text in enumerate(turns)]


def messages(question, answer):
    turns = {"system": "Be brief.", "user": question, "assistant": answer}
    return [{"role": role, "content": content} for role, content in turns.items()]


@pytest.mark.parametrize(
    "row",
    [
        {"id": "1", "image": "a.jpg", "conversations": llava("<image>\nDescribe it.", "a kite")},
        {
            "image": "a.jpg",
            "conversations": llava("Hi", "Hello", "<image>", "a kite", "Red?", "No"),
        },
        {"images": ["a.jpg"], "messages": messages("<image>What is it?", "a kite")},
        {"messages": messages([{"type": "image", "image": "a.jpg"}], [{"text": "a kite"}])},
        {"images": [{"path": "a.jpg"}], "texts": [{"user": "What?", "assistant": "a kite"}]},
    ],
)
def test_a_conversations_caption_is_the_reply_to_the_image(read, row):
    assert read([row]) == read(row) == [Caption("a.jpg", "a kite")]


def test_a_conversation_about_no_image_is_passed_over(read):
    rows = [{"id": "1", "conversations": llava("Hi", "Hello")}]
    rows += [{"id": "2", "image": "a.jpg", "conversations": llava("<image>", "a kite")}]
    assert read(rows) == [Caption("a.jpg", "a kite")]


def annotation(*texts, cancelled=False):
    area = {"type": "textarea", "from_name": "words", "value": {"text": texts}}
    choice = {"type": "choices", "from_name": "quality", "value": {"choices": ["good"]}}
    return {"id": 1, "result": [choice, area], "was_cancelled": cancelled}


UPLOAD, SKIPPED = "/data/upload/3/1a2b3c4d-2.jpg", "/data/upload/3/5e6f7a8b-1.jpg"
SHORT = [
    {"id": 1, "captioning": UPLOAD, "caption": "a blue square", "annotation_id": 1},
    {"id": 2, "captioning": SKIPPED, "annotation_id": 2},
]
FULL = [
    {
        "id": 1,
        "data": {"captioning": UPLOAD, "caption": "a draft"},
        "annotations": [annotation("wrong", cancelled=True), annotation("a blue square")],
        "predictions": [annotation("a guess")],
    },
    {"id": 2, "data": {"captioning": SKIPPED, "caption": "a draft"}, "annotations": []},
]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"id": 1, "captioning": UPLOAD, "caption": "a blue square"}),
        json.dumps(SHORT),
        json.dumps(SHORT).replace("/data/upload/3/1a2b3c4d-", "s3://bucket/"),
        pd.DataFrame(SHORT).to_csv(index=False),
        json.dumps(FULL),
        json.dumps(FULL[0]),
    ],
    ids=["one row", "JSON-MIN", "in a bucket", "CSV", "JSON", "one task"],
)
def test_label_studios_id_is_not_the_image(tmp_path, content):
    for name, text in {"1.jpg": "", "2.jpg": "", "export.txt": content}.items():
        (tmp_path / name).write_text(text)
    captions = [caption for caption in read_captions(tmp_path) if caption.text]
    assert [caption.text for caption in captions] == ["a blue square"]
    assert resolve_images(captions, tmp_path) == [tmp_path / "2.jpg"]


def test_karpathys_folders_tell_images_of_one_name_apart(read, tmp_path):
    rows = [{"filepath": f, "filename": "1.jpg", "sentences": [{"raw": f}]} for f in ("x", "y")]
    assert read({"images": rows}) == [Caption("x/1.jpg", "x"), Caption("y/1.jpg", "y")]
    (tmp_path / "images/y").mkdir(parents=True)
    assert read({"images": rows[1:]}) == [Caption("y/1.jpg", "y")]


WORDS = st.sampled_from(
    "image images caption annotations data columns index messages content result type textarea "
    "from gpt filepath filename train id 0 a.jpg".split()
)
ANY_JSON = st.recursive(
    st.none() | st.just(1) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(ANY_JSON)
def test_any_json_gives_records_or_a_message_with_the_file(tmp_path_factory, content):
    (path := tmp_path_factory.getbasetemp() / "anything.json").write_text(json.dumps(content))
    try:
        assert all(record.image for record in read_captions(path))
    except ValueError as error:
        assert str(path) in str(error)
