"""What labs' files hold beyond the plain case. All inputs are invented."""

import pytest

import hearsteer
from hearsteer import speech
from hearsteer.analysis.imported_curves import field_labels
from hearsteer.io.formats.reading import read_other
from hearsteer.io.person import named_person, person_column
from hearsteer.io.tables import read_table

TRIALS = "level,correct\n" + "".join(f"{n % 10},{int(n % 10 > 4 or n % 3 == 0)}\n" for n in range(60))
BLOCKS = (
    "threshold_geometric;SD;condition;listener;session;experimentLabel;date;time;block;experiment;paradigm;\n"
)
BLOCKS += "2;1.2;;A;;;1/2/25;9:00;1;Pitch;Transformed Up-Down;\n"
BLOCKS += "8;1.3;;A;;;1/2/25;9:10;2;Pitch;Transformed Up-Down;\n"
AUDIOGRAMS = "Kennung,ear,250,500,1000,2000,4000,8000\nA,left,20,25,30,40,50,60\nB,left,10,10,20,30,40,50\n"
SRTS = "Kennung,Ohr,Masker,Pegel,SVS,Messung\nA,left,stationary,65,-2,1\nB,left,stationary,65,-4,1\n"
SRTS += "B,left,stationary,65,0,2\n"
NAMES = {"listener": "Kennung", "noise": "Masker", "noise_db_spl": "Pegel", "srt_db_snr": "SVS"}


@pytest.mark.parametrize("row", ["#DIV/0!,1", "#WERT!,0", "4o,1", "4,#REF!", "4,?"])
def test_a_bad_cell_costs_its_row(cli, file, row):
    done = cli("export", file("bad.csv", f"{TRIALS}{row}\n"))
    assert done.stdout == cli("export", file("good.csv", TRIALS)).stdout
    assert "1 left out" in done.stderr and "line 62" in done.stderr


def test_text_that_means_something_is_refused(cli, file):
    assert "'catch' is not a number" in cli.refusal("export", file("a.csv", TRIALS + "catch,0\n" * 10))
    thresholds = "listener,threshold\n" + "A,4\nA,6\n" * 20
    assert "'>80' is not a number" in cli.refusal("fit", file("b.csv", thresholds + "A,>80\n"))
    found = hearsteer.fit(file("c.csv", thresholds + "A,#DIV/0!\n"))
    assert found.estimates["track_threshold"].value == 5


def test_geometric_tracks_have_a_geometric_mean_also_after_an_export(cli, file):
    path = file("a_table.csv", BLOCKS)
    for source in (path, file("export.csv", cli("export", path).stdout)):
        found = hearsteer.fit(source).estimates["track_threshold"]
        assert found.value == pytest.approx(4) and found.high == pytest.approx(4 * 2**12.7062, rel=1e-4)
    other = file("b_table.csv", BLOCKS.replace(";A;", ";B;").replace("\n8;", "\n32;"))
    tidy = hearsteer.read_cohort([path, other]).tidy
    assert [row["value"] for row in tidy] == pytest.approx([4, 8])


def test_a_processed_table_of_pychoacoustics(file):
    text = "threshold_arithmetic;SE;condition;listener;experimentLabel;experiment;paradigm;\n"
    found = hearsteer.fit(file("a.csv", text + "3;1;easy;A;;Gap;PEST;\n7;1;hard;A;;Gap;PEST;\n"))
    assert {name: item.value for name, item in found.estimates.items()} == {
        "track_threshold (condition easy)": 3,
        "track_threshold (condition hard)": 7,
    }


def test_a_space_typed_before_an_id_in_afc(file):
    path = file("tone_ ab_1.dat", "%   exppar1[Hz]   expvar[dB]\n 500 47 1\n")
    assert hearsteer.fit(path, listener="ab").estimates["track_threshold"].value == 47


@pytest.mark.parametrize(
    ("unit", "columns", "name", "label"),
    [
        ("Hz", {}, "exppar1", "Parameter 1 (Hz)"),
        ("n/a", {}, "exppar1", "Parameter 1"),
        ("delay_ms", {}, "exppar1", "Delay (ms)"),
        ("Hz", {"carrier": "exppar1"}, "carrier", "Carrier (Hz)"),
    ],
)
def test_parameters_of_afc_keep_their_units(file, unit, columns, name, label):
    path = file("a_b_c.dat", f"%   exppar1[{unit}]   expvar[dB]\n 500 47 1\n")
    assert field_labels([read_other(path, hearsteer.Reading(columns))]).field(name).with_unit == label


def test_parameters_of_psylab_keep_their_units_unless_those_disagree(file):
    entry = "%%gap A 01-Feb-2025__09:00:00 PAR: delay 2.000000 {}\n  level 5.0 1.0 4.0 6.0 dB\n"
    files = [read_other(file(f"psydat_{unit}", entry.format(unit))) for unit in ("ms", "s")]
    assert [field_labels(own).field("delay").with_unit for own in (files[:1], files)] == [
        "Delay (ms)",
        "Delay",
    ]


def test_thresholds_by_frequency_need_be_no_audiograms(cli, file):
    text = "subj,freq,hl,threshold\nA,500,10,-12.5\nA,1000,15,-9.5\nB,500,5,-14.5\nB,1000,5,-11.5\n"
    assert ": trials" in cli("inspect", file("a.csv", text)).stdout


def test_whose_a_row_is(file):
    assert named_person(read_table(file("a.csv", "code;connectionId;happy\nx;1;5\nx;1;6\nx;2;7\n"))) == 1
    losses = file("b.csv", "Type,Configuration,R500\nmixed,flat,40\nconductive,rising,30\n")
    assert person_column(read_table(losses), [2]) is None


def test_options_and_maps_reach_tables_of_srts(cli, file, tmp_path):
    audiograms, srts = file("audiograms.csv", AUDIOGRAMS), file("srts.csv", SRTS)
    options = [part for pair in NAMES.items() for part in ("--column", "=".join(pair))]
    hearsteer.Reading(NAMES).save(tmp_path / "lab.toml")
    clean = file(
        "clean.csv",
        "id,ear,noise,noise_db_spl,srt_db_snr\nA,left,stationary,65,-2\nB,left,stationary,65,-4\n",
    )
    command = ["speech", "predict", audiograms, "--format", "csv", "--srts"]
    expected = cli(*command, clean, "--listener-column", "Kennung").stdout
    assert expected != cli(*command[:-1], "--listener-column", "Kennung").stdout
    srts = file("first.csv", SRTS.rpartition("B,")[0])
    assert cli(*command, srts, *options).stdout == expected
    assert cli(*command, srts, "--map", tmp_path / "lab.toml").stdout == expected
    assert "no column 'Typo'" in cli.refusal(*command, srts, *options, "--column", "date=Typo")
    ears = speech.read_ears(audiograms, srts, reading=hearsteer.Reading(NAMES))
    assert [item.srt_db_spl for ear in ears for item in ear.measurements] == [63, 61]
    later = speech.read_measurements(
        tmp_path / "srts.csv", reading=hearsteer.Reading(NAMES, {"Messung": "2"})
    )
    assert [item.srt_db_spl for _, _, item in later] == [65]
