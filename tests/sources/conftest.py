import pytest

from driftline.sources.io import lines as files
from driftline.sources.open import open_source


@pytest.fixture(params=[512, files.BLOCK_BYTES], ids=["many blocks", "one block"])
def block_size(request, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", request.param)


@pytest.fixture
def opened(tmp_path):
    def opened(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return open_source(str(tmp_path / name), **options)

    return opened
