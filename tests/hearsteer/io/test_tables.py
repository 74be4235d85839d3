import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearsteer import InputError
from hearsteer.io import tables
from hearsteer.io.files import csv_text
from hearsteer.io.tables import parse_number, read_table, read_tables, summary_rows, table_from_frame


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, **options)

    return read


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("expect", [(), ("level", "correct")])
@pytest.mark.parametrize(
    "text",
    [
        "level,correct\n-1.5,1\n2,0\n",
        "\ufeffLevel;CORRECT\r\n-1,5;wahr\r\n2;falsch\r\n",
        "level\tcorrect\n−1.5\tyes\n2\tno",
        "Study 3\n\nlevel,correct\n-1.5,1\n,\n\n2,0\n\n",
        "sep=;\nlevel;correct\n-1,5;1,0\n2;0,0\n",
        'level, correct\n"-1,5", TRUE\n2e0, false\n',
        ",level,correct\n0,-1.5,1\n1,2,0\n",
        "level,correct\n-1.5,1,,\nlevel,correct\n2,0\n",
        "level|correct\r-1.5|1\r2|0\r",
    ],
)
def test_a_table_as_people_save_it(read, text, expect):
    table = read(text, expect=expect)
    assert table.numbers("level").tolist() == [-1.5, 2]
    assert table.flags("correct").tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("level,b\n1,5,2\n", "line 2: it has more cells"),
        ("level,b\n\nloud,1\n", "line 3, column 'level': 'loud' is not a number"),
        ("level,b\n,1\n", "it is empty"),
        ("level,b\ninf,1\n", "not a number"),
        ("level;b\n1,5;1\n2.5;1\n", "other cells a point"),
        ('level,b\n"1,000",1\n', "decimals or thousands"),
        ("level;b\n1.000;0,5\n", "decimals or thousands"),
        ("levl,b\n1,1\n", "Did you mean 'levl'"),
        ("level,Level\n1,1\n", "2 columns"),
        ('level,b\n1,"open\n2,x\n3,y\n', "line 2: a quotation mark"),
        ("level,b\n1,ä\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_what_is_unclear_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text).numbers("level")


def test_missing_values_and_selection_keep_their_lines(read):
    table = read("a,b\n1,x\nNA,y\n,z\n")
    np.testing.assert_array_equal(table.numbers("a", missing_ok=True), [1, np.nan, np.nan])
    with pytest.raises(InputError, match="line 4"):
        table.select([True, False, True]).numbers("a")


def test_a_file_past_the_limit(read, monkeypatch):
    monkeypatch.setattr(tables, "MOST_BYTES", 5)
    with pytest.raises(InputError, match="too large"):
        read("a,b\n1,2\n")


def test_the_fitting_sheet_is_found_and_a_rival_is_asked_about(tmp_path):
    rows = [["Title"], [], ["id", "level"], [7, 0.1 + 0.2]]
    path = workbook(tmp_path / "book.xlsx", empty=[], notes=[["read", "me"]], data=rows, more=rows)
    one = workbook(tmp_path / "one.xlsx", empty=[], notes=[["read", "me"]], data=rows)
    table = read_table(one, expect=["level"])
    assert (table.rows, table.lines, table.above) == ([["7", "0.3"]], [4], [["data"], ["Title", ""]])
    with pytest.raises(InputError, match="'data' and on 'more'"):
        read_table(path, expect=["level"])
    assert list(read_tables(path, ["level"])) == ["notes", "data", "more"]
    assert read_tables(path, ["level"])["more"].rows == table.rows
    assert read_table(path, sheet="notes").columns == ["read", "me"]
    with pytest.raises(InputError, match="Did you mean 'data'"):
        read_table(path, sheet="date")


def test_a_cell_merged_downwards_holds_for_each_row(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Title"], [], ["id", "ear"], ["A", "R"], [None, "L"]]:
        book.active.append(row)
    book.active.merge_cells("A1:B2")
    book.active.merge_cells("A4:A5")
    book.save(tmp_path / "book.xlsx")
    assert read_table(tmp_path / "book.xlsx").rows == [["A", "R"], ["A", "L"]]


@pytest.mark.parametrize(
    ("names", "summaries"),
    [
        ("AB SD CD Mean:", "Mean:"),
        ("1 2 Mean SD min 3", "Mean SD min"),
        ("1 2 M SD", "M SD"),
        ("L M N", ""),
        ("SD SD", ""),
        ("AB SD Max JS", ""),
        ("AB JS MW", ""),
        ("P1 P2 MW", "MW"),
    ],
)
def test_initials_are_told_from_summaries(names, summaries):
    assert np.compress(summary_rows(names.split()), names.split()).tolist() == summaries.split()


@pytest.mark.parametrize(
    "command",
    [["profiles", "assign"], ["profiles", "compare"], ["outcome", "predict"], ["outcome", "fit"], ["export"]],
    ids=" ".join,
)
def test_german_excels_plain_csv_is_refused_with_the_remedy(cli, tmp_path, command):
    (path := tmp_path / "clinic.csv").write_bytes("id;R500;R1000\nMüller;10;20\n".encode("cp1252"))
    assert "clinic.csv is not UTF-8 text. Save it as 'CSV UTF-8'" in cli.refusal(*command, path)


def test_a_damaged_spreadsheet(tmp_path):
    (path := tmp_path / "book.xlsx").write_text("a,b")
    with pytest.raises(InputError, match="could not be read as a spreadsheet"):
        read_table(path)


def test_a_data_frame():
    frame = pd.DataFrame({"id": ["a", "b"], 500: [20.0, np.nan], "n": pd.array([None, 3])}).set_index("id")
    table = table_from_frame(frame)
    assert (table.columns, table.rows) == (["id", "500", "n"], [["a", "20", ""], ["b", "", "3"]])


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_numbers_come_back_with_either_decimal_mark(number):
    assert parse_number(repr(number)) == parse_number(repr(number).replace(".", ",")) == number


@given(st.lists(st.text('ab,;"\t\n', max_size=6).map("x{}x".format), min_size=1), st.sampled_from(",;\t"))
def test_any_quoted_text_comes_back(tmp_path_factory, texts, separator):
    content = io.StringIO()
    csv.writer(content, delimiter=separator).writerows([["name", "n"], *([text, 1] for text in texts)])
    (path := tmp_path_factory.getbasetemp() / "quoted.csv").write_text(content.getvalue())
    assert read_table(path, expect=["name", "n"]).texts("name") == texts


def test_our_own_csv_reads_back_as_it_was(tmp_path):
    names = ["=1+1", "'=1+1", "O'Neil", "@home"]
    (tmp_path / "own.csv").write_text(csv_text(["id", "n"], [(name, 1) for name in names]))
    assert read_table(tmp_path / "own.csv").texts("id") == names
