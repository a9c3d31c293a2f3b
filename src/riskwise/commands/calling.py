"""What every public function does around its analysis."""

import dataclasses
import functools
import inspect
import operator
import typing
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from numbers import Integral, Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, ParamSpec, TypeVar

from riskwise.commands.help import as_typed, docstring, plain
from riskwise.commands.keywords import KEYWORDS, in_keywords
from riskwise.commands.options.cohort import DesignOptions
from riskwise.commands.options.model import FitOptions, MethodOptions
from riskwise.errors import DataError
from riskwise.runtime.files import check_output
from riskwise.runtime.provenance import WRITTEN, Call, file_in, spelt, stamp
from riskwise.specs import Many, Probability, flag, listed, probability

P = ParamSpec("P")
R = TypeVar("R")

FLAGS: dict[str, inspect.Signature] = {}  # of each command, with their types and help
REPORT_FORMATS = (".html", ".docx", ".xlsx")
_FORMULAS = ("formula", "cause_formula", "censoring", "old", "new", "unpenalised")


def command(function: Callable[P, R]) -> Callable[P, R]:
    """Check the options, guard the user's files, write any report, and document it all.

    An option given as None or False counts as not given.
    """
    documented = FLAGS[function.__name__] = _expanded(function)

    @functools.wraps(function)
    @in_keywords
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        signature = with_own_flags(documented, kwargs)
        named = {name: p for name, p in signature.parameters.items() if p.kind is p.KEYWORD_ONLY}
        for name in kwargs.keys() - signature.parameters.keys():
            near = "".join(f" Did you mean {x!r}?" for x in get_close_matches(name, named, n=1))
            raise TypeError(
                f"{function.__name__}() got an unexpected keyword argument {name!r}.{near}"
            )
        given = signature.bind(*args, **kwargs).arguments
        positional = {name: value for name, value in given.items() if name not in named}
        options = {
            k: v for k, v in given.items() if k in named and v is not None and v is not False
        }
        for name in sorted(named.keys() - options.keys()):
            if named[name].default is inspect.Parameter.empty:
                raise DataError(f"{flag(name)} is required.")
        words = tuple(spelt(value) for value in positional.values() if value is not None)
        inputs = {path: stamp(path) for path in _files_read(given)}
        if "data" in signature.parameters:
            positional, options = _with_arrays(positional, options, named)
        options = {k: _checked(k, value, named[k].annotation) for k, value in options.items()}
        _check_outputs(options, inputs)

        from riskwise.runtime.threads import serial_algebra

        with serial_algebra():
            result: Any = function(**positional, **_written_out(options, positional))  # type: ignore[call-arg]
        shown = {name: _without_data(name, value) for name, value in options.items()}
        call = Call(function.__name__, words, shown, inputs)
        result = dataclasses.replace(result, call=result.call or call)
        if "report" in options:
            result.report(options["report"])
        if "figures" in options:
            result.save_figures(options["figures"])
        return result

    for name, parameter in documented.parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY:
            kind = as_typed(typing.get_args(parameter.annotation)[0])[0]
            KEYWORDS.setdefault(name, set()).update(
                [True] if kind is bool else typing.get_args(kind)
            )
    run.__signature__, run.__doc__ = plain(documented), docstring(function, documented)  # type: ignore[attr-defined]
    return run


def _with_arrays(
    positional: dict[str, Any], options: dict[str, Any], named: Mapping[str, inspect.Parameter]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """With values that stand for a column's name joined to the table."""
    from riskwise.commands.arrays import Takes, with_values_as_columns

    takes: dict[str, Takes] = {}
    for name, parameter in named.items():
        if Collection[Any] in (
            choices := typing.get_args(hint := typing.get_args(parameter.annotation)[0])
        ):
            takes[name] = (
                "several" if as_typed(hint)[1] else "number" if float in choices else "values"
            )
    place = _place_of_table(positional, options)
    table, options = with_values_as_columns(positional.get(place), options, takes)
    if table is None and "model" not in positional:
        raise DataError("Give a table, in which the named columns are to be found.")
    return {**positional, place: table}, options


def _place_of_table(positional: Mapping[str, Any], options: Collection[str]) -> str:
    """`recalibrate` takes a table in its model's place, where a column is the model."""
    is_alone = "model" in positional and positional.get("data") is None
    return "model" if is_alone and ("risk" in options or "score" in options) else "data"


def _written_out(options: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """With each columns("prot_*") as the columns of the data that it matches."""
    formulas = [name for name in _FORMULAS if name in options]
    if not (formulas and (place := _place_of_table(given, options)) in given):
        return options
    from riskwise.commands.patterns import with_columns_named

    return with_columns_named(given[place], options, formulas)


def _expanded(function: Callable[..., Any]) -> inspect.Signature:
    signature = inspect.signature(function)
    parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    if "options" in signature.parameters:
        (options,) = typing.get_args(signature.parameters["options"].annotation)
        for name, hint in options.__annotations__.items():
            if name in options.__required_keys__:
                parameters.append(keyword(name, typing.get_args(hint)[0], inspect.Parameter.empty))
            else:
                parameters.append(keyword(name, hint))
    return signature.replace(parameters=parameters)


def keyword(name: str, hint: Any, default: Any = None) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=hint)


def with_own_flags(signature: inspect.Signature, given: Iterable[str]) -> inspect.Signature:
    """Add those of `given` that only a kind of model or a design declares, if the command has one.

    Finding them loads NumPy and every kind, so that is done only for a name that is not known.
    """
    known, hints = signature.parameters, dict[str, Any]()
    unknown = set(given) - known.keys() - FitOptions.__annotations__.keys()
    if unknown and DesignOptions.__annotations__.keys() <= known.keys():
        from riskwise.data.sampling.base import SAMPLINGS

        hints |= {name: hint for design in SAMPLINGS for name, hint in design.hints().items()}
    if unknown and MethodOptions.__annotations__.keys() <= known.keys():
        from riskwise.models.kinds import own_flags

        hints |= own_flags()
    added = [keyword(k, Annotated[_as_given(hints[k]), ""]) for k in hints if k in unknown]
    return signature.replace(parameters=[*known.values(), *added]) if added else signature


def _as_given(hint: Any) -> Any:
    """From the type of a spec's field to that of its flag."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return Probability if probability in parts else _as_given(parts[0])
    if origin in (typing.Union, UnionType):
        return functools.reduce(operator.or_, (_as_given(p) for p in parts if p is not NoneType))
    return Many[parts[0]] if origin is tuple else hint  # type: ignore[misc, valid-type]


def _checked(name: str, value: Any, annotation: Any) -> Any:
    """Hold a value from Python to what the command line would accept."""
    hint = typing.get_args(annotation)[0]
    kind, repeats = as_typed(hint)
    if repeats and not isinstance(value, Mapping):
        return tuple(
            _one(name, item, kind)
            for item in ((value,) if hasattr(value, "fit") else listed(value))
        )
    if hint is str and not isinstance(value, str | Integral):
        raise DataError(f"{flag(name)} takes one name or word, not {spelt(value)}.")
    return str(value) if hint is str else _one(name, value, kind)


def _one(name: str, value: Any, kind: Any) -> Any:
    if choices := typing.get_args(kind):
        if value not in choices:
            raise DataError(f"{flag(name)} {value!r} is not one of: {', '.join(choices)}.")
    elif kind is bool and value not in (True, False):
        raise DataError(f"{flag(name)} takes True or False, not {value!r}.")
    elif kind in (int, float):
        if not isinstance(value, Real) or (kind is int and not float(value).is_integer()):
            whole = "whole " if kind is int else ""
            raise DataError(f"{flag(name)} takes a {whole}number, not {value!r}.")
        return kind(value)
    return value


def _without_data(name: str, value: Any) -> Any:
    if name == "column" and isinstance(value, Mapping):
        return tuple(f"{input} = {source}" for input, source in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(spelt, value))
    return value if isinstance(value, str | int | float) else spelt(value)


def _files_read(given: Mapping[str, Any]) -> Iterator[Path]:
    for name, value in given.items():
        values = list(value.values()) if isinstance(value, dict) else value
        several = values if isinstance(values, list | tuple) else [values]
        if name not in WRITTEN:
            yield from filter(None, map(file_in, several))


def _check_outputs(options: Mapping[str, Any], inputs: Collection[Path]) -> None:
    """Refuse before the work is done, not after."""
    targets = {name: Path(options[name]) for name in WRITTEN if name in options}
    for name, target in targets.items():
        check_output(flag(name), target, inputs)
        if name != "figures" and target.is_dir():
            raise DataError(f"{flag(name)} {str(target)!r} is a folder. Name a file.")
    if len({target.resolve() for target in targets.values()}) < len(targets):
        raise DataError(f"{' and '.join(map(flag, targets))} must name different files.")
    if "report" in targets and targets["report"].suffix.lower() not in REPORT_FORMATS:
        raise DataError(
            f"--report {str(targets['report'])!r} must end in {', '.join(REPORT_FORMATS)}."
        )
