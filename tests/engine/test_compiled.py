import os
import shutil
import tempfile

import pytest

from bench import InputError
from bench.engine import compiled
from bench.engine.compiled import cache_folder, ensure_compiled, is_compiled

locate = cache_folder.__wrapped__


@pytest.fixture
def spare(monkeypatch, tmp_path):
    """The folder of last resort, for a user whose home cannot be made, even by root."""
    (tmp_path / "file").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "file" / "home"))
    for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"forebench-{os.getuid()}"


def test_without_a_home_compiled_code_goes_to_a_private_temporary_folder(spare):
    assert locate("bench.engine.ets").parent == spare
    assert spare.stat().st_mode & 0o777 == 0o700


def test_a_temporary_folder_that_others_can_write_is_not_trusted(spare):
    spare.mkdir()
    spare.chmod(0o777)
    with pytest.raises(InputError, match="NUMBA_CACHE_DIR"):
        locate("bench.engine.ets")


def test_compiled_code_that_was_cut_short_is_removed_to_be_compiled_again(monkeypatch, tmp_path):
    ensure_compiled(["ets"], print)
    copy = shutil.copytree(cache_folder("bench.engine.ets"), tmp_path / "copy")
    monkeypatch.setattr(compiled, "cache_folder", lambda _: copy)
    assert is_compiled("ets")
    cut, *others = copy.rglob("*.nbc")
    cut.write_bytes(b"")
    assert not is_compiled("ets")
    assert not cut.exists() and all(file.exists() for file in others)
