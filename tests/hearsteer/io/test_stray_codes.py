import numpy as np
import pandas as pd
import pytest

from hearsteer import InputError, outcome, profiles
from hearsteer.groups.participants import read_participants
from hearsteer.io.stray_codes import stray_code

AGES = [25, 31, 44, 47, 52, 58, 63, 66, 71, 79]
SCORES = [40, 55, 60, 65, 70, 80, 85, 90, 95, 100]


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([*AGES, 999], 999),
        ([*AGES, 999, 998], 998),
        ([*AGES, 99, 99], 99),
        ([*AGES, -9, -9], -9),
        ([*SCORES, 99], 99),
        ([*SCORES, -1], -1),
        ([-6.1, -4.2, 0.5, -99, np.nan], -99),
        ([*AGES, 99], None),
        ([*SCORES, 99.01], None),
        ([*SCORES, 96, 99, 99], None),
        ([300, 750, 999], None),
        ([-7, -6, -5, -4, -3, -2, -1, 0, 1, -9, -9], None),
        ([80, 85, 99], None),
        ([*range(18, 31), 77, 88], 77),
        ([*range(8, 20), -7], -7),
        ([1, 2] * 5 + [9], 9),
        ([0, 1, 2, 3] * 3 + [9], None),
        ([*AGES, 77, 88, 88, 97], None),
    ],
)
def test_a_code_is_told_from_a_value(values, code):
    assert stray_code(np.array(values, float)) == code


@pytest.mark.parametrize(
    ("scores", "said"), [([*SCORES[:-1], 99], "99 is unlike"), ([one / 5 for one in SCORES], "were counted")]
)
def test_scores_that_are_no_percentages_are_not_fitted(scores, said):
    table = pd.DataFrame({"age": AGES, "bc_pta4": 20, "wrs_max": SCORES, "wrs65": scores})
    with pytest.raises(InputError, match=said):
        outcome.fit(table)


def test_an_age_of_999_is_no_covariate_and_no_feature():
    table = pd.DataFrame({"id": range(40), "age": [*AGES[:-1], 999] * 4})
    with pytest.raises(InputError, match="row 10, column 'age': 999"):
        read_participants(table, covariates=["age"])
    table = table.assign(R500=[*SCORES] * 4, R1000=30, R2000=40, R4000=50)
    with pytest.raises(InputError, match="row 10, column 'age': 999"):
        profiles.compare(table, ["who"], features=["age"])
