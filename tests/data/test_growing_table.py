import csv

import pytest

from keras_intraspeech.data import Caption, read_captions
from keras_intraspeech.data.caption_files.writing import GrowingTable, write_table

COLUMNS = {"image": str, "score": float, "caption": str, "by": str}
PAIRS = [('-a,"b"\nc.png', "=1+1"), ("é.png", '犬が走る \\ "x"'), ("d.png", ""), ("@e.png", "'+ é")]
ROWS = [{"image": image, "score": -1.5e-07, "caption": text, "by": "m"} for image, text in PAIRS]
NAMES = ["t.csv", "t.jsonl", "t.JSON"]


def complete(path):
    table = GrowingTable(path, COLUMNS)
    held = list(table.rows())
    return held + list(table.extend(ROWS[len(held) :]))


@pytest.mark.parametrize("name", NAMES)
def test_a_file_cut_at_any_byte_ends_the_same(tmp_path, name):
    write_table(path := tmp_path / name, ROWS)
    whole = path.read_bytes()
    for size in range(len(whole) + 1):
        path.write_bytes(whole[:size])
        assert complete(path) == ROWS
        assert path.read_bytes() == whole


@pytest.mark.parametrize("name", NAMES)
def test_each_row_can_be_read_as_soon_as_it_is_yielded(tmp_path, name):
    path = tmp_path / "new" / name
    seen = [read_captions(path) for _ in GrowingTable(path, COLUMNS).extend(ROWS)]
    assert seen == [[Caption(*pair) for pair in PAIRS[:count]] for count in (1, 2, 3, 4)]


def test_a_table_corrected_in_a_spreadsheet_keeps_its_corrections(tmp_path):
    path = tmp_path / "t.csv"
    edited = "\ufeffimage,score,caption,by\n\nx.png,-1,un café,m".encode()
    path.write_bytes(edited)
    assert complete(path)[1:] == ROWS[1:]
    assert path.read_bytes().startswith(edited + b"\r\n")
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert [row["image"] for row in csv.DictReader(file)][:2] == ["x.png", "é.png"]


@pytest.mark.parametrize(
    "name, content, line",
    [
        ("t.csv", b"image,caption\na.png,mine\n", 1),
        ("t.csv", b"notes", 1),
        ("t.csv", "image,score,caption,by\n".encode("utf-16"), 1),
        ("t.csv", b'image,score,caption,by\n"a.png",-1,"b","m"\nc.png,mine', 3),
        ("t.csv", b'image,score,caption,by\n"a.png",-1,"5" disk","m"\n"b.png",-1,"c","m"\n', 2),
        ("t.jsonl", b'{"image": "a.png", "caption": "mine"}', 1),
        ("t.jsonl", b'{"image": "a.png", "score": null, "caption": "mine", "by": "m"}\n', 1),
        (
            "t.jsonl",
            b'{"image": "a.p\n{"image": "b.png", "score": 1, "caption": "c", "by": "m"}\n',
            1,
        ),
        ("t.jsonl", b"7\n", 1),
        pytest.param("t.jsonl", b'{"image": "' + b"a" * 2_000_000, 1, id="endless"),
        ("t.json", b'[{"image": "a.png", "caption": "mine"}]', 1),
        ("t.json", b'[\n  {\n    "image": "a.png"\n  }\n]', 2),
    ],
)
def test_any_other_content_is_refused_and_kept(tmp_path, name, content, line):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"Will not write to .*{name}: its line {line} "):
        list(GrowingTable(path, COLUMNS).extend(ROWS))
    assert path.read_bytes() == content


def test_two_runs_cannot_share_a_file(tmp_path):
    first, second = (GrowingTable(tmp_path / "t.csv", COLUMNS) for _ in range(2))
    with first.locked(), pytest.raises(ValueError, match="Another run"), second.locked():
        pass
    with second.locked():
        assert list(tmp_path.iterdir()) == []
