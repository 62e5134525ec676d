import csv
import io
import json
import os
import subprocess
import sys
import tarfile
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_intraspeech.data import Caption, images_in, read_captions
from keras_intraspeech.data.caption_files import reading
from keras_intraspeech.data.caption_files.records import MAX_CAPTION_LENGTH
from keras_intraspeech.data.caption_files.writing import write_table

PAIRS = [("a.jpg", 'un café, "noir"; ou | pas'), ("b c.png", "一只狗"), ("a.jpg", "NA")]
RECORDS = [Caption(*pair) for pair in PAIRS]
HEADER = ("image", "caption")


def table(*rows, **style):
    csv.writer(file := io.StringIO(), **{"lineterminator": "\n", **style}).writerows(rows)
    return file.getvalue()


def coco(**changes):
    ids = {"a.jpg": 7, "b c.png": 0}
    images = [{"id": i, "file_name": name} for name, i in ids.items()]
    annotations = [{"image_id": ids[name], "caption": f"{text} \n"} for name, text in PAIRS]
    return json.dumps({"images": images, "annotations": annotations, **changes})


@pytest.fixture
def read(tmp_path):
    def read(content, name="captions.csv", **columns):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_captions(tmp_path / name, **columns)

    return read


@pytest.fixture
def folder(tmp_path):
    def folder(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        return read_captions(tmp_path)

    return folder


TABLES = {
    "clean": [HEADER, *PAIRS],
    "other names": [(" File Name", "TEXT "), *PAIRS],
    "other order": [row[::-1] for row in [HEADER, *PAIRS]],
    "an index": [("", "id", *HEADER), *((i, i, *pair) for i, pair in enumerate(PAIRS))],
    "empty columns": [("", *row, "") for row in [HEADER, *PAIRS]],
    "empty rows": [(), ("", ""), HEADER, PAIRS[0], ("", ""), (" ",), *PAIRS[1:], ()],
    "a title": [("Captions, May; by me", ""), ("Made by", "me"), (), HEADER, *PAIRS],
    "a title like a header": [("Images", "Captions"), ("file", "text"), *PAIRS],
    "two files joined": [HEADER, PAIRS[0], HEADER, *PAIRS[1:]],
    "no header": PAIRS,
    "a title and no header": [("My captions",), *PAIRS],
    "Flickr8k": [(f"{name}#{i}", text) for i, (name, text) in enumerate(PAIRS)],
    "no-break spaces": [HEADER, *((name, text.replace(" ", "\xa0")) for name, text in PAIRS)],
}


@pytest.mark.parametrize("rows", TABLES.values(), ids=TABLES)
def test_a_table_reads_the_same_however_it_is_saved(read, rows):
    for delimiter in ",;\t|":
        assert read(table(*rows, delimiter=delimiter)) == RECORDS
        windows = table(*rows, delimiter=delimiter, lineterminator="\r\n", quoting=csv.QUOTE_ALL)
        assert read("\ufeff" + windows, "captions.TXT") == RECORDS


ROWS = [{"file_name": name, "text": text, "width": 3} for name, text in PAIRS]


@pytest.mark.parametrize(
    "content",
    [
        coco(),
        json.dumps(ROWS, indent=2),
        "\ufeff" + "\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS),
        "\n".join(json.dumps({"Caption": text, "IMAGE": name}) for name, text in PAIRS),
    ],
)
@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.txt"])
def test_json_reads_the_same_in_every_shape(read, content, name):
    assert read(content, name) == RECORDS


@pytest.mark.parametrize(
    "content",
    [
        '{"a.jpg": ["one", "two"]}',
        '{"a.jpg": {"captions": ["one", "two"]}}',
        '{"file_name": "a.jpg", "text": ["one", "two"]}',
        "image,caption_1,Caption 2,caption_3\na.jpg,one,two,",
        table(HEADER, ("a.jpg", ["one", "two"])),
        table(HEADER, ("a.jpg", '["one", "two"]')),
        table(HEADER, ("a.jpg", "['one' 'two']")),
        table(HEADER, ("a.jpg", "('one', 'two')")),
        table(HEADER, ("a.jpg", "[np.str_('one'), nan, np.str_('two')]")),
        table(HEADER, ("a.jpg", "array(['one', 'two'], dtype='<U3')")),
        table(HEADER, ("['a.jpg']", "[{'raw': 'one'}\n {'raw': 'two'}]")),
        table(HEADER, ("a.jpg", '[{"text": ["one", "two"]}]')),
        """{"image": "a.jpg", "caption": "['one' 'two']"}""",
        "a.jpg|0|one\na.jpg|1|two",
        "Image Name| Comment Number| Comment\na.jpg| 0| one\na.jpg| 1   two",
        "comment,comment_number,image_name\none,0,a.jpg\n,1   two,a.jpg",
    ],
)
def test_several_captions_of_one_image(read, content):
    assert read(content) == [Caption("a.jpg", "one"), Caption("a.jpg", "two")]


def test_splits(read):
    rows = read("image,caption,Split\n001,a,Train.\n002,b,\n003,,ｖａｌ")
    assert rows == [Caption("001", "a", "train"), Caption("002", "b"), Caption("003", "", "val")]
    sentences = [{"raw": "A dog.", "tokens": ["a", "dog"]}, {"tokens": ["a", "cat"]}]
    image = {"filepath": "val2014", "filename": "a.jpg", "split": "test", "sentences": sentences}
    assert read(json.dumps({"images": [image]})) == [
        Caption("a.jpg", text, "test") for text in ("A dog.", "a cat")
    ]


@pytest.mark.parametrize(
    "texts", [['" Stop " it says', "b"], ['" a sign', "b", 'ten feet 3 "'], ['" Stop "']]
)
@pytest.mark.parametrize(
    ("header", "start"),
    [("", "a.jpg#0\t"), ("image_name| comment_number| comment\n", "a.jpg| 0| ")],
)
def test_quotation_marks_in_flickr_files_are_text(read, header, start, texts):
    records = read(header + "\n".join(start + text for text in texts))
    assert records == [Caption("a.jpg", text) for text in texts]


@pytest.mark.parametrize("start", ["image\tcaption\na.jpg", "a.jpg#0"])
def test_a_quoted_line_break_stays(read, start):
    assert read(f'{start}\t"one\r\ntwo"\r\n') == [Caption("a.jpg", "one\ntwo")]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json"])
def test_what_caption_writes_reads_back(tmp_path, name):
    pairs = [*PAIRS, ("-1.png", "=1+1"), ("'-1.png", "'=1"), ("d.png", "'tis a dog")]
    rows = [{"image": image, "caption": text, "log_probability": -1.0} for image, text in pairs]
    write_table(tmp_path / name, rows)
    assert read_captions(tmp_path / name) == [Caption(*pair) for pair in pairs]


@pytest.mark.parametrize(
    "content",
    [
        "Bilder\nBild;Titel;text\na.jpg;ein Hund;x",
        '{"Bild": "a.jpg", "Titel": "ein Hund", "text": 1}',
    ],
)
def test_columns_can_be_named(read, content):
    with pytest.raises(ValueError, match="no image column .* 'Bild', 'Titel'.*--image-column"):
        read(content.replace("a.jpg", "a"))
    assert read(content, image_column="bild", text_column="Titel") == [Caption("a.jpg", "ein Hund")]
    with pytest.raises(ValueError, match="Unknown text column 'Title'. Did you mean 'Titel'"):
        read(content, image_column="Bild", text_column="Title")


FAULTS = [
    ("", "is empty"),
    ("image,caption\n", "holds no captions"),
    ("a.jpg\nb.jpg", "is not a caption file"),
    ("image,caption,text\na.jpg,b,c", "'caption', 'text' could each be the text column"),
    ("image,caption,caption\na.jpg,b,c", "could each be the text column"),
    ("image,path,text\na.jpg,b.jpg,c", "'image', 'path' could each be the image column"),
    ("Bild,Titel\na.jpg,b", "no image column .* 'Bild', 'Titel'"),
    ("Source,cover.jpg\n\nimage,caption\na.jpg,b", "line 3 is a header, but line 1"),
    ("id,mask,caption\n1,1_mask.png,b", "'id', 'mask' could each be the image column"),
    ("image,text,answer\na.jpg,What is it?,a kite", "'text', 'answer' could each .*--text-column"),
    ("image,prompt,said\na.jpg,Describe it.,a kite", "'prompt', 'said' could each .*--text-column"),
    ("image,question\na.jpg,What is it?", "no text column"),
    ("image,caption\na.jpg,['b' ... 'c']", "must be text, not Ellipsis"),
    ('{"image": "a.jpg", "captions": [["a", "dog"]]}', "must be text"),
    ('{"images": ["a.jpg", "b.jpg"], "caption": "c"}', "names several images"),
    (
        '{"image": "a", "prompt": "b", "response": "c"}\n{"image": "d", "prompt": "b"}',
        "line 2: no text",
    ),
    ('{"a": {"id": 7, "caption": "b"}}', "'id', '.key.' could each be the image column"),
    ("a.jpg,b,c", "line 1: there is no header"),
    ("image,caption\n\na.jpg,red, round", "line 3 has 3 cells.*double quotes"),
    ("image,caption\na.jpg,b\nb.jpg;c", "line 3 has no ','"),
    ("image,caption\n,b", "line 2 names no image"),
    ('image,caption\na.jpg,"b\nb.jpg,c', "line 2: a quotation mark"),
    ('image,caption\na.jpg,"b\nb.jpg,c"', "line 2: a quotation mark"),
    ("image,caption\na.jpg,b\nb.jpg,café".encode("cp1252"), "line 3 is not UTF-8"),
    ("image,caption".encode("utf-16"), "not UTF-8"),
    ("image,caption".encode("utf-16-le"), "not UTF-8"),
    (f"a.jpg,{'b' * (MAX_CAPTION_LENGTH + 1)}", "line 1: .*limit is 100,000"),
    (f"a.jpg,{'b' * MAX_CAPTION_LENGTH * 2}", "line 1: .*limit of 100,000"),
    ('{"image": "a.jpg", "text": "b"}\n{"image": }', "line 2, column 11 is not valid JSON"),
    ('{"image": "a.jpg", "text": "b"}\n\n{"image": "b.jpg"}', "line 3: no text column"),
    ('{"image": "a.jpg", "text": 3}', "must be text, not 3"),
    ('{"image": "a.jpg", "text": "\\ud83d"}', "half of a Unicode character"),
    ('{"a.jpg": "b", "a.jpg": "c"}', "'a.jpg' more than once"),
    ('{"a": ' + "[" * 100_000, "nested too deeply"),
    (coco(images=[]), "annotation 1 has the image_id 7"),
    (coco(images=[{"id": 7, "file_name": name} for name in "ab"]), "image 2 has the id 7"),
    (
        coco(annotations=[{"image_id": 7, "bbox": []}]),
        "annotation 1: Unknown text column 'caption'",
    ),
]


@pytest.mark.parametrize(("content", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_fault_is_named(read, content, message):
    with pytest.raises(ValueError, match=f"captions.csv.*{message}"):
        read(content)


def test_a_file_that_cannot_be_read(read, tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match="absent.csv"):
        read_captions(tmp_path / "absent.csv")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="not a plain file"):
        read_captions(tmp_path / "pipe")
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 5)
    with pytest.raises(ValueError, match="limit of 5 bytes"):
        read("a.jpg,b")


PIECES = [*",;\t|\n\r\"' []{}:#0\ufeff", "a.jpg", "image", "caption", "comment_number", '"text"']


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_gives_records_or_a_message_with_the_file(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "anything.csv").write_text(text, encoding="utf-8")
    try:
        assert all(record.image for record in read_captions(path))
    except ValueError as error:
        assert str(path) in str(error)


@pytest.mark.parametrize("name", ["metadata.csv", "Metadata.CSV", "captions.txt", "mine.tsv"])
def test_a_folder_with_one_caption_file(folder, name):
    assert folder({name: table(HEADER, *PAIRS), "README.txt": "hello", "a.jpg": ""}) == RECORDS


def test_a_folder_for_each_split(folder):
    files = {f"{split}/metadata.csv": "file_name,text\na.jpg,b" for split in ("test", "train")}
    assert folder(files) == [Caption(f"{s}/a.jpg", "b", s) for s in ("test", "train")]


def test_text_files_in_a_folder_for_each_split(folder):
    files = {f"{name}/a.{kind}": "b" for name in ("Val", "x") for kind in ("jpg", "txt")}
    assert folder(files) == [Caption("Val/a.jpg", "b", "val"), Caption("x/a.jpg", "b")]


def test_text_files_beside_images(folder):
    images = dict.fromkeys(["a.1.jpg", "in/B.PNG", "c.jpg", "c.png", "alone.png"], "")
    texts = {"a.1.txt": "\ufeffone, 1\r\n\r\ntwo\r\n", "in/b.TXT": "three", "c.png.txt": ""}
    assert folder({**images, **texts, "README.txt": "hello", "._a.txt": "\0"}) == [
        Caption("a.1.jpg", "one, 1"),
        Caption("a.1.jpg", "two"),
        Caption("c.png", ""),
        Caption("in/B.PNG", "three"),
    ]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["metadata.csv", "metadata.jsonl"], "any of metadata.csv, metadata.jsonl"),
        (["one.csv", "two.json"], "any of one.csv, two.json"),
        (["a.jpg", "a.png", "a.txt"], "a.txt could belong to a.jpg or a.png"),
    ],
)
def test_an_ambiguous_folder(folder, names, message):
    with pytest.raises(ValueError, match=message):
        folder(dict.fromkeys(names, "a.jpg,b"))


@pytest.mark.parametrize(
    ("name", "count", "last", "words", "splits"),
    [
        ("coco", 395, "000000237517.jpg", 8, {None}),
        ("karpathy", 35, "220.tif", 17, {"train", "val", "test"}),
        ("flickr8k-token", 125, "3723903586_e98d3d8ec7.jpg", 10, {None}),
        ("flickr30k/results.csv", 11, "2199200615.jpg", 7, {None}),
        ("flickr30k/results_nospace.csv", 5, "10082347.jpg", 8, {None}),
        ("kaggle-csv", 120, "3723903586_e98d3d8ec7.jpg", 10, {None}),
        ("hf-csv", 6, "img_33.jpg", 9, {None}),
        ("hf-jsonl", 9, "下載.jpg", 4, {None}),
    ],
)
def test_published_files(shared_data, name, count, last, words, splits):
    records = read_captions(shared_data / "caption-files" / name)
    assert (len(records), records[-1].image, len(records[-1].text.split())) == (count, last, words)
    assert {record.split for record in records} == splits


@pytest.mark.slow
def test_every_flickr8k_caption_is_as_written(shared_data):
    path = shared_data / "flickr8k/Flickr8k.token.txt"
    lines = [line.split("\t") for line in path.read_text().splitlines()]
    dev = set(path.with_name("Flickr_8k.devImages.txt").read_text().split())
    expected = [
        Caption(name[:-2], text.strip(), "dev" if name[:-2] in dev else "train")
        for name, text in lines
    ]
    assert read_captions(path) == read_captions(path.parent) == expected
    assert Counter(record.split for record in expected) == {"train": 30_000, "dev": 5_000}


def test_no_framework_is_loaded():
    code = "from keras_intraspeech.data import read_lesson; import sys; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "keras_intraspeech.data.caption_files.reading" in loaded
    assert not loaded & {"keras", "tensorflow", "jax", "pandas", "pyarrow"}


@pytest.mark.parametrize("text", ['["Stop" sign]', "('tis a dog)", '("Stop")', '{"scene": "park"}'])
def test_a_caption_in_brackets_is_still_text(read, text):
    assert read(table(HEADER, ("a.jpg", text))) == [Caption("a.jpg", text)]


@pytest.mark.parametrize(
    "columns",
    [
        {"prompt": "Describe the picture.", "response": "a kite"},
        {"Question": "What is it?", "Answer": "a kite"},
        {"instruction": "Describe it.", "input": "", "output": "a kite"},
        {"prompt": "Describe it.", "caption": "a kite", "answer": "yes"},
        {"prompt": "a kite", "negative_prompt": "out of focus", "seed": 3},
    ],
)
def test_the_caption_is_the_answer_and_not_the_question(read, columns):
    row = {"image": "a.jpg", **columns}
    assert read(json.dumps(row)) == read(table(row, row.values())) == [Caption("a.jpg", "a kite")]


def test_columns_without_a_header_can_be_chosen_by_number(read):
    assert read("a.jpg,b,c", text_column="column 3") == [Caption("a.jpg", "c")]


@pytest.mark.parametrize(
    ("image", "sidecar", "text", "split"),
    [
        ("a.jpg", "a.caption", "a kite", None),
        ("a.heic", "a.heic.CAPTION", "a kite", None),
        ("images/a.jpg", "captions/a.txt", "a kite", None),
        ("a.jpg", "Captions/a.txt", "a kite", None),
        ("images/test/a.jpg", "texts/test/a.txt", "a kite", "test"),
        ("val2017/imgs/a.jpg", "val2017/labels/a.caption", "a kite", "val"),
        (
            "00000/0001.jpg",
            "00000/0001.json",
            '{"url": "http://x/b.jpg", "caption": "a kite"}',
            None,
        ),
    ],
)
def test_a_file_for_each_image(folder, image, sidecar, text, split):
    assert folder({image: "", sidecar: text}) == [Caption(image, "a kite", split)]


def test_the_kind_of_sidecar_is_a_column(folder, tmp_path):
    files = {"a.jpg": "", "a.txt": "one", "a.json": '{"long": "two"}', "a_stats.json": "{}"}
    assert folder(files) == [Caption("a.jpg", "one")]
    assert read_captions(tmp_path, text_column="long") == [Caption("a.jpg", "two")]
    with pytest.raises(ValueError, match="'.caption', '.txt' could each be .*--text-column"):
        folder({"a.caption": "three"})
    assert read_captions(tmp_path, text_column="caption") == [Caption("a.jpg", "three")]


def test_a_folder_of_captions_alone(folder, tmp_path):
    folder({"images/a.jpg": "", "captions/a.txt": "one", "captions/b.txt": "two"})
    assert read_captions(tmp_path / "captions") == [Caption("a", "one"), Caption("b", "two")]


def test_boxes_are_not_captions(folder):
    with pytest.raises(ValueError, match="a.txt holds the numbers of boxes"):
        folder({"images/a.jpg": "", "labels/a.txt": "0 0.5 0.5 0.2 0.1"})
    assert folder({"mine.csv": "a.jpg,a kite"}) == [Caption("a.jpg", "a kite")]


@pytest.mark.parametrize("name", ["00000.tar", "shard.tar.gz"])
def test_a_shard_is_to_be_unpacked(tmp_path, name):
    tarfile.open(tmp_path / name, "w").close()
    for call in (
        lambda: read_captions(tmp_path / name),
        lambda: read_captions(tmp_path),
        lambda: images_in(tmp_path),
    ):
        with pytest.raises(ValueError, match=f"{name} is an archive. Unpack it"):
            call()
