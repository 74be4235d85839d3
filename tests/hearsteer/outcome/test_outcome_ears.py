"""A prediction is for the ear that gets the implant."""

import pytest

from hearsteer.outcome.patients import Patients


@pytest.mark.parametrize("side", ["side", "Implant side", "OP-Seite"])
def test_a_table_with_a_row_for_each_ear(tmp_path, side):
    rows = "a,47,left,right,5,100\na,47,left,left,28,85\nb,60,R,R,40,70\nb,60,R,L,10,95"
    (path := tmp_path / "patients.csv").write_text(f"id,age,{side},ear,bc_pta4,wrs_max\n{rows}")
    patients = Patients(path)
    assert (patients.names, patients.values("bc_pta4").tolist()) == (["a", "b"], [28, 40])
