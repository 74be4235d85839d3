"""A prediction is for the ear that gets the implant."""

import pytest

from hearsteer import outcome
from hearsteer.outcome.bone_conduction import bone_thresholds
from hearsteer.outcome.patients import Patients


@pytest.mark.parametrize("side", ["side", "Implant side", "OP-Seite"])
def test_a_table_with_a_row_for_each_ear(tmp_path, side):
    rows = "a,47,left,right,5,100\na,47,left,left,28,85\nb,60,R,R,40,70\nb,60,R,L,10,95"
    (path := tmp_path / "patients.csv").write_text(f"id,age,{side},ear,bc_pta4,wrs_max\n{rows}")
    patients = Patients(path)
    assert (patients.names, patients.values("bc_pta4").tolist()) == (["a", "b"], [28, 40])


def test_a_patients_visits_are_not_counted_as_patients(tmp_path, caplog):
    rows = "a,pre-op,47,28,85\na,3 months,47,30,\nb,pre-op,85,20,90"
    (path := tmp_path / "patients.csv").write_text(f"id,visit,age,bc_pta4,wrs_max\n{rows}")
    outcome.predict(path)
    assert "No prediction for 1 of 3 rows" in caplog.text
    assert "1 of 3 rows lie outside" in caplog.text


def test_the_visit_that_gave_the_bone_conduction_is_named(tmp_path, caplog):
    rows = "a,2025-07-20,20,20,20,35\na,2025-01-18,40,50,50,60"
    (path := tmp_path / "bone.csv").write_text(f"id,date,BC_L_500,BC_L_1k,BC_L_2k,BC_L_4k\n{rows}")
    assert bone_thresholds(path, "left") == (20, 20, 20, 35)
    assert "Bone conduction is that of 2025-07-20" in caplog.text
