"""The `riskwise` command: each public function, with its keyword arguments as flags."""

import inspect
import io
import os
import sys
import typing
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, Any, TextIO

from cyclopts import App, CycloptsError, Group, Parameter

import riskwise
from riskwise.commands.calling import FLAGS, keyword, with_own_flags
from riskwise.commands.help import EXAMPLES, as_typed, grouped
from riskwise.commands.keywords import AS_FLAGS
from riskwise.errors import DataError
from riskwise.runtime.memory import collect_seldom, keep_freed_memory

COMMANDS: tuple[Callable[..., Any], ...] = (
    riskwise.demo,
    riskwise.evaluate,
    riskwise.reclassify,
    riskwise.develop,
    riskwise.fit,
    riskwise.predict,
    riskwise.compare,
    riskwise.enrich,
    riskwise.registry,
    riskwise.recalibrate,
    riskwise.published,
    riskwise.equation,
    riskwise.export,
    riskwise.samplesize,
)
BAD_INPUT, INTERRUPTED = 2, 130

_JSON = keyword("json", Annotated[bool, "Print every figure as JSON, in place of the summary."])


def main(arguments: Sequence[str] | None = None) -> int:
    app = App(
        name="riskwise",
        help=riskwise.__doc__,
        version=riskwise.__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative=(), show_default=False),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    words = sys.argv[1:] if arguments is None else arguments
    if arguments is None:  # the process is our own
        keep_freed_memory()
        collect_seldom()
    flags = {word[2:].partition("=")[0].replace("-", "_") for word in words if word[:2] == "--"}
    for order, function in enumerate(COMMANDS):
        signature = FLAGS[function.__name__]
        if function.__name__ in words[:1]:
            signature = with_own_flags(signature, flags - {"help", "version", _JSON.name})
        app.command(_shell(function, signature), name=function.__name__, sort_key=order)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the locale cannot spell
    as_flags = AS_FLAGS.set(True)
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except (DataError, CycloptsError) as error:
        return _fail(str(error), BAD_INPUT)
    except KeyboardInterrupt:
        return _fail("interrupted.", INTERRUPTED)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        return 0
    except OSError as error:  # such as no room for the help, or for a library's temporary files
        return _fail(str(error), BAD_INPUT)
    finally:
        AS_FLAGS.reset(as_flags)
        _drop_unwritten(sys.stdout)
    return 0


def _fail(message: str, status: int) -> int:
    with suppress(OSError):  # the log may be on the same full disk
        print(f"riskwise: {message}", file=sys.stderr)
    _drop_unwritten(sys.stderr)
    return status


def _drop_unwritten(stream: TextIO | None) -> None:
    """Or Python would try to write it again as it exits, complain, and change the exit status."""
    if stream is None:  # closed by the caller
        return
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _shell(function: Callable[..., Any], signature: inspect.Signature) -> Callable[..., None]:
    def run(*args: Any, json: bool = False, **options: Any) -> None:
        from riskwise.reports.formats import terminal

        result = function(*args, **options)
        try:
            if json:
                result.write_json(sys.stdout)
                sys.stdout.flush()
            else:
                terminal.show(result.summary(), sys.stdout)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise DataError(f"Cannot write to standard output: {error.strerror}.") from error

    groups, parameters = grouped(signature), []
    groups.setdefault("Output", []).append(_JSON)
    for place, (title, members) in enumerate(groups.items()):
        panel = Group(title, sort_key=place)
        parameters += [_as_flag(parameter, panel) for parameter in members]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    run.__doc__ = (inspect.getdoc(inspect.unwrap(function)) or "").partition(EXAMPLES)[0]
    return run


def _as_flag(parameter: inspect.Parameter, panel: Group) -> inspect.Parameter:
    hint, description = typing.get_args(parameter.annotation)
    kind, repeats = as_typed(hint)
    typed = list[kind] if repeats else kind  # type: ignore[valid-type]
    positional = parameter.kind is not parameter.KEYWORD_ONLY
    settings = Parameter(
        help=description, group=panel, allow_leading_hyphen=positional, json_list=False
    )
    return parameter.replace(
        kind=parameter.POSITIONAL_ONLY if positional else parameter.kind,
        annotation=Annotated[typed, settings],
    )
