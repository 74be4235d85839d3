"""What the page and the figures of assigned profiles say."""

import pandas as pd
from click.testing import CliRunner

from hearsteer.cli.commands.profiles import command


def assign(tmp_path, *options):
    rows = [f"P{one},{visit},40,45,50,55" for one in range(101) for visit in ("pre", "post")]
    (tmp_path / "cohort.csv").write_text("\n".join(["id,visit,R500,R1000,R2000,R4000", *rows]))
    result = CliRunner().invoke(
        command, ["assign", str(tmp_path / "cohort.csv"), "--framework", "who", *map(str, options)]
    )
    assert result.exit_code == 0, result.output
    return result.output


def test_the_figure_s_numbers_are_in_the_unit_of_its_axis(tmp_path):
    assign(tmp_path, "--figures", tmp_path / "figures")
    drawn = pd.read_csv(next((tmp_path / "figures").glob("*.csv")))
    assert set(drawn["x_label"]) == {"Frequency (kHz)"}
    assert dict(zip(drawn["x"], drawn["y"], strict=True)) == {0.5: 40, 1: 45, 2: 50, 4: 55}


def test_counts_say_that_they_pool_visits(tmp_path):
    page, said = tmp_path / "page.html", "pool 202 visits of 101 listeners"
    assert said in assign(tmp_path, "--report", page)
    assert said in page.read_text(encoding="utf-8")
    assign(tmp_path, "--report", page, "--visit", "first")
    assert "counts pool" not in page.read_text(encoding="utf-8")
