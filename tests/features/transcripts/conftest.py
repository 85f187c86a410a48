import pytest

from chapters.features.transcripts import reader
from tests.features.transcripts.logs import lines


@pytest.fixture
def read(tmp_path):
    """Read the one conversation in bytes, a text, or a list of entries that is saved as lines."""

    def read(data):
        data = lines(data) if isinstance(data, list) else data
        (tmp_path / "log").write_bytes(data if isinstance(data, bytes) else data.encode())
        [transcript] = reader.load(tmp_path / "log")
        return transcript

    return read
