import gc
import json
import os
import sys

import pytest
from click.testing import CliRunner
from hypothesis import settings

from hearsteer.booth.measuring import measure_simulated
from hearsteer.cli import main
from runner.inference.steering.table_store import TableStore
from runner.plugins import is_built_in
from runner.study.files import load_study

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_ignore_collect(collection_path, config):
    """The few real-time tests need not wait for all others to be imported."""
    if config.option.markexpr == "realtime" and collection_path.match("test_*.py"):
        return b"mark.realtime" not in collection_path.read_bytes() or None
    return None


def pytest_collection_modifyitems(items):
    """The longest test starts first, so that the others run beside it."""
    items.sort(key=lambda item: "newcomers_day" not in item.nodeid)


def pytest_collection_finish():
    """Or each full search for garbage would walk every module and every test."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Tests never touch the user's caches or settings."""
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
        os.environ[name] = str(tmp_path_factory.mktemp(name.lower()))
    os.environ["HF_HUB_OFFLINE"] = "1"  # so speech comes from espeak-ng, and nothing is downloaded


@pytest.fixture(scope="session", autouse=True)
def no_wait_for_the_disk():
    """Only a power cut would show the difference. Commands that a test starts still wait.

    Other systems are stricter about which files can be synced, so there the call is made.
    """
    with pytest.MonkeyPatch.context() as patch:
        if sys.platform == "linux":
            patch.setattr(
                os, "fsync", lambda file: os.fstat(file if isinstance(file, int) else file.fileno())
            )
        yield


@pytest.fixture(scope="session", autouse=True)
def tables_built_once():
    """Hundreds of tests load the same few studies. A lab's own model is built anew each time."""
    build, built = TableStore._build_here, {}

    def build_once(store, indices, tolerance):
        if not is_built_in(store.model.settings.function):
            return build(store, indices, tolerance)
        if (key := (store.fingerprint, tuple(indices), tolerance)) not in built:
            built[key] = list(build(store, indices, tolerance))
        return built[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TableStore, "_build_here", build_once)
        yield


class Cli:
    """Runs `hearsteer` in this process."""

    def __call__(self, *arguments, status=0, input=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def refusal(self, *arguments):
        return self(*arguments, status=2).stderr


@pytest.fixture(scope="session")
def cli():
    return Cli()


@pytest.fixture(scope="session")
def paper():
    return load_study("binaural-paper")


@pytest.fixture(scope="session")
def simulated_log(paper, tmp_path_factory):
    """The path of a log of 150 trials. Copy it before changing it."""
    return measure_simulated(paper, tmp_path_factory.mktemp("log"), seed=3, trials=150)[0]


@pytest.fixture
def brief(monkeypatch):
    """Few mixtures and one core, for tests that need many simulations of speech but no exact threshold."""
    from hearsteer.speech.fade import sentences as fade

    monkeypatch.setattr(fade, "TOKENS_PER_WORD", 9)
    monkeypatch.setattr(fade, "TEST_WORDS", 36)
    monkeypatch.setattr(fade, "PADDING_S", 0.1)
    monkeypatch.setattr("hearsteer.parallel.cores", lambda: 1)
    fade._sentence_spectra.cache_clear()
    yield
    fade._sentence_spectra.cache_clear()
    fade._noise_spectra.cache_clear()


@pytest.fixture
def study_file(tmp_path):
    """Writes a study that extends a built-in one."""

    def write(text, extends="binaural-paper", name="mine"):
        path = tmp_path / f"{name}.toml"
        path.write_text((f'extends = "{extends}"\n' if extends else "") + text)
        return path

    return write
