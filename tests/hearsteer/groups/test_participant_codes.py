import pandas as pd
import pytest

from hearsteer.groups.participants import read_participants


def test_numbered_sites_lie_on_no_line(cli, tmp_path):
    # Site 2 measures 3 dB higher and saw most of the patients, who do not differ from the controls.
    sites = [1, 1, 1, 3, 3, 3, 2, 2, 2, 2, 2, 2, 2, 2, 1, 3]
    people = pd.DataFrame({"listener": [f"P{one}" for one in range(16)], "Study site": sites})
    people.assign(group=["NH"] * 8 + ["MCI"] * 8).to_csv(tmp_path / "people.csv", index=False)
    rows = [
        (f"P{one}", 3 * (site == 2) + 0.02 * (one % 2) + error)
        for one, site in enumerate(sites)
        for error in (-0.1, 0.1)
    ]
    pd.DataFrame(rows, columns=["listener", "threshold"]).to_csv(tmp_path / "srts.csv", index=False)
    options = ("--participants", tmp_path / "people.csv", "--covariate", "Study site")
    found = cli.json("results", tmp_path / "srts.csv", *options)["contrasts"]
    assert {row["contrast"]: row["value"] for row in found} == pytest.approx(
        {"MCI − NH": 0, "Study site: 3 against 1": 0, "Study site: 2 against 1": 3}, abs=0.05
    )


@pytest.mark.parametrize(
    ("cells", "read"),
    [
        (["F", "M", "female", "Male", ".", "other"], ["F", "M", "F", "M", None, "other"]),
        (["Yes", "N", "y", "no", "-"], ["Yes", "N", "Yes", "N", None]),
        (["F", "W", "M", "None"], ["F", "W", "M", "None"]),
    ],
)
def test_a_category_is_one_however_it_is_spelt(cells, read):
    people = read_participants(pd.DataFrame({"id": range(len(cells)), "group": cells}))
    assert [row["group"] for row in people.rows.values()] == read


def test_the_oldest_keep_their_age_and_other_text_is_named(caplog):
    table = pd.DataFrame({"id": list("abcdef"), "Age": ["71", "90+", ">89", "old", "999", ""]})
    assert read_participants(table).ages == {"a": 71, "b": 90, "c": 89}
    assert "such as 'old'" in caplog.text


def test_ids_that_lost_their_zeros_are_pointed_out():
    people = read_participants(pd.DataFrame({"listener": ["7", "8"], "age": [30, 40]}))
    assert "leading zeros" in people.unlisted(["007", "8"])[0]
    assert "leading zeros" not in people.unlisted(["9", "8"])[0]
