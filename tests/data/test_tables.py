import csv
import json

import pytest

from keras_intraspeech.data.caption_files.writing import write_table

ROWS = [{"name": 'a,"b"\nc é', "score": -1.5}, {"name": "d", "score": 0.0}]
READERS = {
    "json": json.load,
    "jsonl": lambda file: list(map(json.loads, file)),
    "CSV": lambda file: [{**row, "score": float(row["score"])} for row in csv.DictReader(file)],
}


@pytest.mark.parametrize("rows", [ROWS, []])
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
        yield from ROWS
        raise KeyboardInterrupt

    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(tmp_path / "t.csv", rows())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("t.csv", "old")]


def test_a_link_and_its_files_permissions_survive(tmp_path):
    real, link = tmp_path / "real.json", tmp_path / "link.json"
    real.touch(0o600)
    link.symlink_to(real)
    write_table(link, ROWS)
    assert json.loads(real.read_text()) == ROWS
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o600
