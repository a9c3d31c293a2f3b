"""Writing a file whole or not at all."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from riskwise.errors import DataError


def check_output(what: str, path: str | os.PathLike[str], inputs: Iterable[Path]) -> None:
    """Refuse a destination that cannot be written, or that is one of the files read."""
    target = Path(path)
    if not target.parent.is_dir():
        raise DataError(f"{what} {str(target)!r}: there is no folder {str(target.parent)!r}.")
    if target.exists() and any(read.exists() and target.samefile(read) for read in inputs):
        raise DataError(f"{what} {str(target)!r} would overwrite an input. Choose another name.")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded.

    It lies in a folder that only the user can open, where a writer may keep other temporary files.
    """
    target, problem = Path(path).resolve(), f"Cannot write {os.fspath(path)!r}"
    try:
        if target.exists() and not target.is_file():
            raise DataError(f"{problem}: it is a folder, a device or a pipe. Name a file.")
        with tempfile.TemporaryDirectory(
            dir=target.parent, prefix=".", ignore_cleanup_errors=True
        ) as folder:
            scratch = Path(folder, f"scratch{target.suffix}")
            scratch.touch(0o600 if target.exists() else 0o666)
            yield scratch
            if target.exists():
                _copy_access(target, scratch)
            scratch.replace(target)
    except OSError as error:
        raise DataError(f"{problem}: {error.strerror or error}.") from error


def _copy_access(old: Path, new: Path) -> None:
    """Let nobody read the new file who could not read the old one."""
    shutil.copystat(old, new)  # the mode, and any access control list
    os.utime(new)
    if (group := old.stat().st_gid) != new.stat().st_gid:
        try:
            shutil.chown(new, group=group)
        except OSError:  # the user is not of that group, and its rights must not pass to theirs
            new.chmod(new.stat().st_mode & ~stat.S_IRWXG)
