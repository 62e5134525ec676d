import csv
import json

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


SCORED = [{"name": 'a,"b"\nc é', "score": -1.5}, {"name": "d", "score": 0.0}]
READERS = {
    "json": json.load,
    "jsonl": lambda file: list(map(json.loads, file)),
    "CSV": lambda file: [{**row, "score": float(row["score"])} for row in csv.DictReader(file)],
}


@pytest.mark.parametrize("rows", [SCORED, []])
@pytest.mark.parametrize("extension", READERS)
def test_rows_read_back(tmp_path, extension, rows):
    write_table(path := tmp_path / f"t.{extension}", iter(rows))
    with path.open(encoding="utf-8", newline="") as file:
        assert READERS[extension](file) == rows


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1.png", "@sum(1)", " =1", "\t1"])
def test_a_formula_stays_text_and_a_number_a_number(tmp_path, text):
    write_table(tmp_path / "t.csv", [{"text": text, "number": -2.0}])
    assert (tmp_path / "t.csv").read_text().splitlines()[1] == f'"\'{text}",-2.0'


def test_a_name_that_is_not_unicode_is_spelled_out(tmp_path):
    write_table(tmp_path / "t.csv", [{"name": "a\udcff.png"}])
    assert "a\\udcff.png" in (tmp_path / "t.csv").read_text()


def test_a_csv_file_holds_no_zero_byte(tmp_path):
    write_table(tmp_path / "t.csv", [{"text": "a\0b"}])
    assert (tmp_path / "t.csv").read_bytes().decode() == 'text\r\n"a\ufffdb"\r\n'


def test_a_failure_keeps_the_old_file(tmp_path):
    def rows():
        yield from SCORED
        raise KeyboardInterrupt

    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(tmp_path / "t.csv", rows())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("t.csv", "old")]
