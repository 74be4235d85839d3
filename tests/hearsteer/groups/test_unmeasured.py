import numpy as np
import pytest

import hearsteer
from tools.bench.auditory_filter import Ear


def test_a_parameter_that_the_answers_leave_open_gets_no_group_mean(tmp_path):
    """The threshold in quiet hides a wide filter's tail, so each ear's estimate is the prior's mean."""
    rows, erbs = ["listener,frequency_hz,noise,notch,level,correct"], []
    for index in range(4):
        ear = Ear(np.random.RandomState(index), {2000: 45})
        erbs.append(ear.truth["erb_hz", 2000])
        for noise, notch in [("notched", 0), ("notched", 0.2), ("notched", 0.4), ("quiet", 0)]:
            condition = {"frequency_hz": 2000, "noise": noise, "notch": notch}
            rows += [
                f"P{index},2000,{noise},{notch},{level},{int(ear.answers_right(condition, level))}"
                for level in np.arange(42, 84.1, 1.5)
                for _ in range(3)
            ]
    (path := tmp_path / "trials.csv").write_text("\n".join(rows))
    cohort = hearsteer.read_cohort(path, study="auditory-filter")
    means = {row["parameter"]: row["value"] for row in cohort.means}
    assert means.keys() == {"sharpness", "quiet_db_spl", "efficiency_db", "erb_hz"}
    assert means["erb_hz"] == pytest.approx(np.exp(np.log(erbs).mean()), rel=0.15)
    assert any("too little about tail_db, tail_slope" in text for text in cohort.warnings)
    assert [row["usable"] for row in cohort.tidy if row["parameter"] == "tail_db"] == [0] * 4
