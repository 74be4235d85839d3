import pandas as pd
import pytest

from hearsteer import InputError
from hearsteer.ema.settings import load_settings
from tests.hearsteer.ema.small_study import CLEAN, GRADES, ORDERED, assert_clean, read, write


def test_workbook_with_a_sheet_for_each_participant(tmp_path, frame, monkeypatch):
    monkeypatch.delattr("python_calamine.CalamineWorkbook")  # only the capped child may open it
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for name, part in frame.groupby("id"):
            part.drop(columns="id").to_excel(book, sheet_name=name, index=False)
        book.book.create_sheet("empty")
        book.book.create_sheet("Notes").append(["One sheet a person"])
    assert_clean(read(tmp_path / "book.xlsx", participant="@sheet", **ORDERED))
    with pytest.raises(InputError, match="sheet 'a' and on 'b'"):
        read(tmp_path / "book.xlsx", participant="@file", **ORDERED)


def test_folder_with_a_file_for_each_participant(tmp_path, frame):
    root = tmp_path / "reports"
    root.mkdir()
    for name, part in frame.groupby("id"):
        write(
            root, part.drop(columns="id").to_csv(index=False), f"Site_{10 if name == 'c' else 1}/{name}.csv"
        )
    write(root, "lock", "~$open.xlsx")
    people = write(root, "name,pta\nC,60\nA,20\nB,35\n", "people.csv")
    data = read(root, people, participant="@file", groups="@folder", covariates="pta", **ORDERED)
    assert_clean(data)
    assert (data.groupings[0].levels, data.group.tolist()) == (("Site_1", "Site_10"), [0, 0, 1])
    assert data.traits["pta"].tolist() == [20, 35, 60]


def test_a_copy_in_the_folder_is_refused(tmp_path, frame):
    longer = pd.concat([frame, frame])
    longer.to_csv(tmp_path / "study.csv", index=False)
    longer.to_excel(tmp_path / "backup.xlsx", index=False)
    with pytest.raises(InputError, match="the same reports"):
        read(tmp_path, **ORDERED)


def test_files_of_one_name_in_two_folders(tmp_path, monkeypatch, caplog):
    for site in ("north", "south"):
        write(tmp_path, CLEAN, f"{site}/01.csv")
    read(tmp_path, participant="@file", **ORDERED)
    assert "'01' in 'north' and in 'south' are taken to be one" in caplog.text
    (tmp_path / "north/work").mkdir()
    monkeypatch.chdir(tmp_path / "north/work")
    assert read("..", groups="@folder", **ORDERED).groupings[0].levels == ("north",)


def test_python_callers_get_input_errors(tmp_path, frame):
    for wrong in ([frame, frame], frame.effort.index, frame.to_dict(), None, tmp_path / "absent.csv"):
        with pytest.raises(InputError, match=r"one data frame|does not exist"):
            read(wrong)
    with pytest.raises(InputError, match="no settings file"):
        load_settings(tmp_path / "absent.toml", {})


def test_a_cumulative_export_counts_once(tmp_path, frame):
    timed = (
        pd.concat([frame] * 6)
        .assign(time=range(30), effort=[*GRADES, "none"] * 7 + GRADES[:2])
        .sort_values("id")
    )
    timed[timed.time < 15].to_csv(tmp_path / "week1.csv", index=False)
    timed[timed.time >= 15].to_csv(tmp_path / "week2.csv", index=False)
    assert len(read(tmp_path, **ORDERED).person) == 30
    timed.to_csv(tmp_path / "week2.csv", index=False)
    data = read(tmp_path, **ORDERED)
    assert (len(data.person), data.left_out["reports that an earlier file holds too"]) == (30, 15)


def test_notes_are_passed_over_but_no_other_file(tmp_path):
    write(tmp_path, CLEAN)
    (tmp_path / "README.txt").write_bytes('Größe: "id, effort'.encode("cp1252"))
    write(tmp_path, "id,who\nphase,when", "more/_Codebook.csv")
    data = read(tmp_path, **ORDERED)
    assert_clean(data)
    assert data.left_out == {"notes, such as README.txt": 2}
    write(tmp_path, CLEAN.partition("\n")[2], "headless.txt")
    with pytest.raises(InputError, match=r"headless.txt has none of the columns.*move it away"):
        read(tmp_path, **ORDERED)


def test_a_linked_folder_is_read_once(tmp_path):
    write(tmp_path, CLEAN, "elsewhere/study.csv")
    write(tmp_path, CLEAN.splitlines()[0], "reports/none yet.csv")
    (tmp_path / "reports/site").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/loop").symlink_to(tmp_path / "reports")
    assert_clean(read(tmp_path / "reports", **ORDERED))
