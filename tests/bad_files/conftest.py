import pytest


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bad")

    def save(name, data):
        (folder / name).write_bytes(data)
        return folder / name

    return save
