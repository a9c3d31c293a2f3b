"""The equations that come with riskwise. Each is an equation file, with no code of its own."""

from functools import cache
from pathlib import Path

from riskwise.errors import DataError
from riskwise.models.kinds.published import PublishedModel
from riskwise.models.published.document import read_equation

_FOLDER = Path(__file__).parent / "equations"


def names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def file_of(name: str) -> Path:
    if name not in names():
        raise DataError(f"There is no published equation {name!r}. Choose: {', '.join(names())}.")
    return _FOLDER / f"{name}.toml"


@cache
def published(name: str) -> PublishedModel:
    return read_equation(file_of(name))[0]
