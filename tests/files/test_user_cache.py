import os
from itertools import count

import pytest

from subprofile.files.user_cache import cached


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Gives other bytes each time."""
    monkeypatch.setattr("subprofile.files.user_cache.user_cache_path", lambda *_, **__: tmp_path)
    numbers = count()

    def make():
        return b"made %d" % next(numbers)

    return make


SPOILERS = {
    "cut short": lambda file: file.write_bytes(file.read_bytes()[:-1]),
    "empty": lambda file: file.write_bytes(b""),
    "of another version": lambda file: file.with_name("old").replace(file),
    "open to others": lambda file: file.chmod(0o666),
}


@pytest.mark.parametrize("how", SPOILERS)
def test_a_file_is_made_once_and_again_if_it_cannot_be_trusted(make, tmp_path, how):
    assert [cached(name, make) for name in ("old", "new", "new")] == [b"made 0", *[b"made 1"] * 2]
    SPOILERS[how](tmp_path / "new")
    assert [cached("new", make) for _ in range(2)] == [b"made 2"] * 2


def test_what_other_code_or_another_user_made_is_not_used(make, monkeypatch):
    assert cached("x", lambda: b"earlier") == b"earlier"
    assert cached("x", make) == b"made 0"
    other = os.getuid() + 1
    monkeypatch.setattr(os, "getuid", lambda: other)
    assert cached("x", make) == b"made 1"


def test_a_cache_that_cannot_be_written_only_costs_time(make, tmp_path):
    (tmp_path / "x").mkdir()
    assert [cached("x", make) for _ in range(2)] == [b"made 0", b"made 1"]
    assert [path.name for path in tmp_path.iterdir()] == ["x"]
