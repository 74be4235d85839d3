import io

import pandas as pd
import pytest

from tests.hearsteer.ema.small_study import CLEAN


@pytest.fixture
def frame():
    return pd.read_csv(io.StringIO(CLEAN), keep_default_na=False)
