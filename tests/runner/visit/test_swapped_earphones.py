import msgspec
import pytest

import hearsteer
from calibration.thresholds import shipped_thresholds
from tools.scripted import FLAT, ScriptedBooth


def booth_with(earphone, coupler):
    return msgspec.structs.replace(FLAT, thresholds=shipped_thresholds(earphone, coupler))


@pytest.mark.parametrize("second", [("HDA 200", "IEC 60318-1"), ("DD45", "IEC 60318-3")])
def test_only_another_model_is_warned_of_in_the_booth_and_in_the_log(tmp_path, caplog, second):
    study = hearsteer.load_study("tone-in-noise")
    ScriptedBooth(study).run(tmp_path, booth_with("HDA 200", "IEC 60318-1"), trials=1)
    log = ScriptedBooth(study).run(tmp_path, booth_with(*second), trials=2, resume=True)
    expected = int(second[0] == "DD45")
    assert len(log.warnings) == caplog.text.count("from HDA 200 to DD45") == expected
