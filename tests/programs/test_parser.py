from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_intraspeech.experience.gridcraft_programs import PHRASES, VOCABULARY
from keras_intraspeech.programs import (
    Call,
    Program,
    ProgramError,
    Query,
    draw_program,
    read_program,
    show,
)
from keras_intraspeech.programs.parser import MAX_BYTES, MAX_DEPTH
from keras_intraspeech.programs.syntax import Branch, If, Loop, While

TEXT = """\
def run():
    while env[Iron] > 0:
        mine(Iron)
    if is_there[River]:
        build_bridge()
    elif agent[Iron] >= 2:
        place(Iron, 2, 3)
    else:
        loop(2):
            mine(Gold)
    goto(1, 1)
"""
BRANCHES = (
    Branch("if", Query("is_there", "River"), (Call("build_bridge"),)),
    Branch("elif", Query("agent", "Iron", ">=", 2), (Call("place", ("Iron", 2, 3)),)),
    Branch("else", None, (Loop(2, (Call("mine", ("Gold",)),)),)),
)
MINING = While(Query("env", "Iron", ">", 0), (Call("mine", ("Iron",)),))
TREE = Program((MINING, If(BRANCHES), Call("goto", (1, 1))))
SAVED_AS = {
    "tabs": lambda text: text.replace("    ", "\t"),
    "two spaces": lambda text: text.replace("    ", "  "),
    "eight spaces as a tab": lambda text: text.replace(" " * 8, "\t"),
    "one line with tabs": lambda text: text.replace("\n    ", "\n\t", 1),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "comments": lambda text: "# Ein Plan: ü\n" + text.replace("\n", "  # if (:\n\t # more\n"),
    "blank lines": lambda text: "\n \n" + text.replace("\n", " \n\n  \t\n") + "   ",
    "upper case": str.upper,
    "lower case": str.lower,
    "no last line end": str.rstrip,
    "no header": lambda text: text.replace("\n    ", "\n").split("\n", 1)[1],
    "no header, and indented": lambda text: text.split("\n", 1)[1],
    "other spacing": lambda text: text.replace(", ", ",").replace("(", " ( ").replace(" > ", ">"),
}
quick = settings(max_examples=40, derandomize=True, deadline=None)


def test_a_program_parses_to_its_tree_and_prints_back(read):
    assert read(TEXT) == TREE
    assert show(TREE) == TEXT
    assert [node.line for _, node in read(TEXT).lines()] == list(range(2, 12))
    assert read("loop(2): mine(Gold)") == Program(BRANCHES[2].body)


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_how_a_file_is_saved_changes_nothing(saved, tmp_path):
    (tmp_path / "a.prog").write_bytes(saved(TEXT).encode())
    assert read_program(tmp_path / "a.prog", VOCABULARY) == TREE


@quick
@given(st.integers(0, 10**6), st.integers(2, 40), st.sampled_from(["tabs", "Windows", "comments"]))
def test_any_generated_program_prints_and_parses_back(read, seed, lines, saved):
    program = draw_program(Random(seed), lines, PHRASES)
    assert len(program.lines()) == lines
    assert read(show(program)) == read(SAVED_AS[saved](show(program))) == program


@settings(quick, max_examples=400)
@given(
    st.integers(0, len(TEXT)), st.integers(0, 12), st.text("\n\t :()[],=<!;#xif1é\0", max_size=3)
)
def test_a_damaged_program_parses_or_is_refused_at_a_place_in_it(read, at, cut, added):
    text = TEXT[:at] + added + TEXT[at + cut :]
    try:
        program = read(text)
    except ProgramError as error:
        assert 1 <= error.column <= len(text.split("\n")[error.line - 1]) + 1
        assert "Expected ," not in str(error)
    else:
        assert read(show(program)) == program


@pytest.mark.parametrize(
    ("text", "line", "column", "words"),
    [
        ("goto(1, 1)\n\n# c\nmine(Irn)", 4, 6, "Did you mean 'Iron'"),
        ("mien(Iron)", 1, 1, "Did you mean 'mine'"),
        ("whle env[Iron] > 0:\n  mine(Iron)", 1, 1, "Did you mean 'while'"),
        ("lop(2):\n  mine(Iron)", 1, 1, "Did you mean 'loop'"),
        ("if is_ther[River]:\n  mine(Iron)", 1, 4, "Did you mean 'is_there'"),
        ("def main():\n  mine(Iron)", 1, 5, "Choose from: run"),
        ("if is_there[River]\n  mine(Iron)", 1, 19, "':'"),
        ("if env[Iron] = 1:\n  mine(Iron)", 1, 14, "a comparison"),
        ("if env[Iron]:\n  mine(Iron)", 1, 4, r"env\[Iron\] > 0"),
        ("if is_there[River] > 1:\n  mine(Iron)", 1, 20, "no comparison"),
        ("if env[Iron] > 21:\n  mine(Iron)", 1, 16, "0 to 20"),
        ("mine(Iron\ngoto(1, 1)", 1, 10, r"'\)'"),
        ("place(Iron, 2)", 1, 1, r"place\(item, number, number\)"),
        ("goto(0, 1)", 1, 6, "1 to 8"),
        ("loop(" + "9" * 5000 + "):\n  mine(Iron)", 1, 6, "0 to 1,000"),
        ("loop(2):\n\nmine(Iron)", 1, 8, "indented line"),
        ("mine(Iron)\nloop(2): # c", 2, 8, "indented line"),
        ("mine(Iron)\n  mine(Iron)", 2, 3, "no ':'"),
        ("loop(2):\n    mine(Iron)\n  mine(Iron)", 3, 3, "no block"),
        ("mine(Iron)\nelse:\n  mine(Iron)", 2, 1, "must follow an 'if'"),
        ("def run():\n  mine(Iron)\nmine(Iron)", 3, 1, "def run"),
        ("if is_there[River]:\n  goto(1,1)\nelse if is_there[Wood]:\n  goto(1,1)", 3, 1, "'elif'"),
        ("loop(2):\n    loop(2):\n        goto(1,1)\n\tgoto(2,2)", 4, 1, "Tabs and spaces"),
        ("__import__('os')", 1, 1, "Unknown subtask"),
    ],
)
def test_a_mistake_is_named_with_its_place(read, text, line, column, words):
    with pytest.raises(ProgramError, match=words) as caught:
        read(text)
    assert (caught.value.line, caught.value.column) == (line, column)


def test_nesting_has_a_limit(read):
    def nested(depth):
        return "".join(" " * i + "loop(1):\n" for i in range(depth)) + " " * depth + "goto(1, 1)"

    assert len(read(nested(MAX_DEPTH)).lines()) == MAX_DEPTH + 1
    with pytest.raises(ProgramError, match=f"{MAX_DEPTH} deep"):
        read(nested(300))


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"# nothing\n", "empty"), (TEXT.encode("utf-16"), "UTF-8"), (b"#" * 2 * MAX_BYTES, "bytes")],
    ids=["empty", "utf-16", "long"],
)
def test_a_file_that_is_no_program_is_named(tmp_path, content, words):
    (tmp_path / "a.prog").write_bytes(content)
    with pytest.raises(ValueError, match=f"a.prog.*{words}"):
        read_program(tmp_path / "a.prog", VOCABULARY)
