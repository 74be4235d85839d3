import re
import shutil
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[3] / "docs" / "speech.md"


def test_the_manual_s_python_runs(small_folder, brief, tmp_path, monkeypatch):
    text, names = PAGE.read_text(), {}
    monkeypatch.chdir(tmp_path)
    shutil.copytree(small_folder, "my-test")
    Path("srts.csv").write_text(re.search(r"    listener,ear,noise.*?\n\n", text, re.DOTALL)[0])
    Path("audiograms.csv").write_text("id,ear,500,1000,2000,4000\nP01,left,20,30,45,60\n")
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, names)
    assert names["simulated"].reached
    assert names["curve"].snr_db == pytest.approx(-4.8, abs=0.3)
    assert names["index"] == pytest.approx(0.504, abs=0.001)
    assert (names["predicted"][0].corrected_from, names["predicted"][0].srt_db_snr > -10) == (
        "stationary",
        True,
    )
