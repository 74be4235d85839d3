import itertools
import subprocess

import pytest

from hearsteer.speech import load_material

WORDS = [("Peter", "Lucy", "Thomas"), ("sees", "ordered", "got")]


@pytest.fixture(scope="session")
def espeak():
    return load_material("espeak-en")


@pytest.fixture(scope="session")
def small_folder(tmp_path_factory):
    """A lab's recordings: nine sentences of two words. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("material") / "small"
    folder.mkdir()
    for words in itertools.product(*WORDS):
        path = folder / f"{'_'.join(words)}.wav"
        subprocess.run(["espeak-ng", "-v", "en-us", "-w", path, " ".join(words)], check=True)
    return folder


@pytest.fixture(scope="session")
def small(small_folder):
    return load_material(small_folder)


@pytest.fixture
def write(tmp_path):
    def written(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return written
