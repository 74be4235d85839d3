"""Sheets whose words or dates the reader may not know."""

import pytest

from hearsteer import InputError
from hearsteer.audiograms import read_audiograms


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "sheet.csv").write_text(text.replace("|", "\n"), encoding="utf-8")
        return read_audiograms(tmp_path / "sheet.csv", visit="last")

    return read


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("id,ear,Johto,500,1000|1,R,ilma,50,55|1,L,luu,10,15", "'Johto' .* differs within"),
        ("id,ear,frequency,level,Svar|1,R,500,50,ja|1,R,1000,80,ej svar", "--column heard=Svar"),
        ("id,Korva,500,1000|1,oikea,50,55|1,vasen,10,15", "--column ear=Korva"),
        ("id,DOS,R500,R1000|1,1/15/24,50,50|1,11/2/23,10,10", "date=DOS"),
        ("id,DOS,R500,R1000|1,45306,50,50|1,45232,10,10", "date=DOS"),
        ("id,DOS,ear,500,1000|1,1/2/23,R,10,10|1,1/3/24,R,50,50|1,1/3/24,L,60,60", "date=DOS"),
        ("id,age,R500,R1000|1,70,50,50|1,62,10,10", "'age' falls"),
        ("Umbrales con audífonos|id,OD 500,OD 1000|1,20,25", "conduction=aided"),
    ],
)
def test_it_asks(read, text, said):
    with pytest.raises(InputError, match=said):
        read(text)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Benledning|id,Hö 500,Hö 1000|1,20,25", "bone"),
        ("Paciente,Oído,Vía,500,1000|1,OD,Ósea,20,25", "bone"),
        ("id,ear,.5,1|1,AD,20,25", "air"),
        ("id,ear,etiology,500,1000|1,R,noise,20,25|1,L,mumps,90,90", "air"),
        ("id,DOB,date,R500,R1000|1,3/14/42,6/15/05,20,25|1,3/14/1942,6/15/67,5,5", "air"),
    ],
)
def test_it_reads(read, text, kind):
    assert read(text).at([500, 1000], kind)[0, 0].tolist() == [20, 25]
