import pytest

from keras_intraspeech.data import Caption, read_captions

TOKENS = "d.jpg.1#0\tfour\na.jpg#0\tone\na.jpg#1\tuno\nb.jpg#0\ttwo\nc.jpg#0\tthree\n"
RECORDS = [
    Caption("d.jpg.1", "four"),
    Caption("a.jpg", "one", "train"),
    Caption("a.jpg", "uno", "train"),
    Caption("b.jpg", "two", "dev"),
    Caption("c.jpg", "three", "test"),
]


@pytest.fixture
def flickr(tmp_path):
    (tmp_path / "Flickr8k.token.txt").write_text(TOKENS)
    for split, name in (("train", "a"), ("dev", "b"), ("test", "c")):
        (tmp_path / f"Flickr_8k.{split}Images.txt").write_text(f"{name}.jpg\n")
    return tmp_path


def test_the_published_folder_gives_each_caption_its_split(flickr):
    for name in ("Flickr8k.lemma.token.txt", "ExpertAnnotations.txt", "readme.txt"):
        (flickr / name).write_text("a.jpg#0\tother")
    assert read_captions(flickr) == read_captions(flickr / "Flickr8k.token.txt") == RECORDS


@pytest.mark.parametrize("text", ["\ufeffa.jpg\r\n\r\n", " A.JPG ", "Images\\a.jpg", '"a",\n,\n'])
def test_a_list_reads_the_same_however_it_is_saved(flickr, text):
    (flickr / "Flickr_8k.trainImages.txt").unlink()
    (flickr / "flickr8k.TrainImages.TXT").write_bytes(text.encode())
    assert read_captions(flickr) == RECORDS


def test_the_lists_serve_any_caption_file_but_yield_to_its_own_splits(flickr):
    (flickr / "Flickr8k.token.txt").unlink()
    (flickr / "mine.csv").write_text("image,caption,split\nimages/a,one,\nb.jpg,two,extra")
    assert [record.split for record in read_captions(flickr)] == ["train", "extra"]


def test_an_image_in_two_lists_is_named(flickr):
    (flickr / "Flickr_8k.devImages.txt").write_text("b.jpg\na.jpg")
    with pytest.raises(ValueError, match="'a' is in both .*devImages.txt and .*trainImages.txt"):
        read_captions(flickr)


def test_a_list_is_not_a_caption_file(flickr):
    with pytest.raises(ValueError, match="only lists a split's images"):
        read_captions(flickr / "Flickr_8k.devImages.txt")


@pytest.mark.parametrize(
    "splits",
    [
        {"train/0.jpg": "train", "test/0.jpg": "test", "other/0.jpg": None},
        {"train2017/0.jpg": "train", "images/val2017/0.jpg": "val"},
        {"train_set\\0.jpg": "train", "My Test-Set/0.jpg": "test", "2024eval/0.jpg": "eval"},
        {"contest/0.jpg": None, "trains/0.jpg": None, "device/latest.jpg": None},
        {"test/train/0.jpg": "test", "test/cat/0.jpg": "test"},
        {"train_test_split/train/0.jpg": "train", "other/0.jpg": None},
        {"my_test/train/0.jpg": "train", "my_test/val/0.jpg": "val"},
        {"/home/dev/0.jpg": None, "/home/dev/test/0.jpg": "test"},
        {"train_0.jpg": "train", "a-test.jpg": "test", "val1.jpg": "val"},
        {"train/test_tube.jpg": "train", "dev_0.jpg": None},
        {"train_station.jpg": None, "dog.jpg": None, "test_0.jpg": "test"},
    ],
)
def test_a_path_names_its_split(tmp_path, splits):
    (tmp_path / "metadata.csv").write_text("file_name,text\n" + "".join(f"{n},a\n" for n in splits))
    assert {caption.image: caption.split for caption in read_captions(tmp_path)} == splits


def test_a_split_column_comes_before_the_path(tmp_path):
    (tmp_path / "a.csv").write_text("image,text,split\nval2014/0.jpg,a,restval")
    assert read_captions(tmp_path)[0].split == "restval"
