"""A file is written whole or not at all, and a private one is private throughout."""

import os
import stat
import sys

import pytest

from riskwise import DataError
from riskwise.runtime.files import replacing

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def test_a_private_file_is_private_while_it_is_written(tmp_path):
    (path := tmp_path / "risks.csv").touch(0o600)

    with replacing(path) as scratch:
        scratch.write_text("patients")
        assert (mode(scratch), mode(scratch.parent)) == (0o600, 0o700)

    assert (mode(path), path.read_text()) == (0o600, "patients")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("before", "after"), [(None, 0o644), (0o640, 0o640), (0o400, 0o400)])
def test_a_file_keeps_its_mode_and_a_new_one_follows_the_umask(before, after, tmp_path):
    path = tmp_path / "risks.csv"
    if before:
        path.touch(before)
        os.utime(path, (0, 0))

    with replacing(path) as scratch:
        scratch.write_text("new")

    assert mode(path) == after
    assert path.stat().st_mtime > 0


@pytest.mark.parametrize("member", [True, False])
def test_one_groups_rights_never_pass_to_another(member, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    (path := tmp_path / "risks.csv").touch(0o640)
    study = max({*os.getgroups()} - {path.stat().st_gid}, default=4321)
    try:
        os.chown(path, -1, study)
    except OSError:
        pytest.skip("the user has only one group")
    if not member:
        monkeypatch.setattr(os, "chown", refuse)

    with replacing(path) as scratch:
        scratch.write_text("patients")

    assert (path.stat().st_gid == study, mode(path)) == (member, 0o640 if member else 0o600)


def test_a_pipe_or_device_is_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "risks.csv")

    with pytest.raises(DataError, match="a device or a pipe"), replacing(path):
        pass

    assert path.is_fifo()
