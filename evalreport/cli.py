"""The command: arguments, progress and exit codes. Heavy imports wait until they are needed."""

import argparse
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NoReturn

from evalreport import __version__
from evalreport.errors import InputError
from evalreport.redaction import redacted, watching

BAD_INPUT, OTHER_FAULT, INTERRUPTED = 2, 4, 130

_EXIT_CODES = """exit codes:
  0  built, and no check failed
  1  built, and a check failed
  2  the config or data is at fault; nothing was written
  3  built; a check is inconclusive and none failed
  4  anything else"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(redacted(message))


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="evalreport",
        description="Turn a table of model predictions into an evaluation report.",
        epilog=_EXIT_CODES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"evalreport {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str, run: Callable[[argparse.Namespace], int], does: str
    ) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=does, description=does)
        own.set_defaults(run=run)
        return own

    build = command("build", _build, "write the report for a config")
    build.add_argument("config", type=Path, help="the YAML config")
    init = command("init", _init, "look at a table and write a config.yaml for it here")
    init.add_argument("data", help="the table of predictions: a path or a URL")
    render = command("render", _render, "draw the report again from stored results")
    render.add_argument("results", type=Path, help="a results.json")
    render.add_argument("--templates", type=Path, metavar="DIR", help="your own templates")
    command("schema", _schema, "print the config's JSON Schema")
    for own, default in ((build, "the config's `output`"), (render, "that of results.json")):
        own.add_argument(
            "-o", "--output", type=Path, metavar="DIR", help=f"the folder; default: {default}"
        )
        own.add_argument("-q", "--quiet", action="store_true", help="print nothing but errors")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    with watching(sys.argv[1:] if arguments is None else arguments):
        return _run_command(_parser().parse_args(arguments))


def _run_command(options: argparse.Namespace) -> int:
    # Figures are only ever written as SVG, whatever a notebook has left in the environment.
    os.environ["MPLBACKEND"] = "svg"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        return int(options.run(options))
    except InputError as error:
        return _fail(str(error), BAD_INPUT)
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)
    except OSError as error:
        cause = str(error.strerror or error)
        return _fail(f"{cause}: {error.filename}" if error.filename else cause, OTHER_FAULT)
    except BaseException as error:  # A panic in Polars is not an Exception.
        if os.environ.get("EVALREPORT_DEBUG"):
            import traceback

            print(redacted(traceback.format_exc()), end="", file=sys.stderr)
        hint = "This is a fault in evalreport; EVALREPORT_DEBUG=1 shows where."
        return _fail(f"{type(error).__name__}: {error}\n{hint}", OTHER_FAULT)


def run() -> int:
    """`main` as a whole process. Little here is garbage, so the search for it is put off."""
    # Our matrices are tiny, and idle BLAS threads spin on the cores that Polars needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Polars returns freed memory after half a second, and the next pass would fault it in again.
    # Each arena holds on to what its threads freed, so few arenas keep the peak low.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:4000,narenas:2")
    # A thread that comes back from Polars should not wait long for one that runs Python.
    sys.setswitchinterval(0.0005)
    gc.set_threshold(1_000_000)
    code = main()
    gc.freeze()
    return code


def _fail(message: str, code: int) -> int:
    shown = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in redacted(message))
    print(f"evalreport: {shown}", file=sys.stderr)
    return code


@contextmanager
def _tidy_if_terminated() -> Iterator[ExitStack]:
    """A stack that is unwound at the end, or before SIGTERM or SIGHUP ends the process.

    Temporary folders are removed then too. An exception could not be relied on for that, since
    Python drops one that is raised in a finalizer.
    """
    from evalreport.engine.scratch import remove_all

    def end(number: int, _: object) -> None:
        remove_all()
        try:
            stack.close()
        finally:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in signal.Signals:
                is_default = signal.getsignal(number) is signal.SIG_DFL
                if number.name in ("SIGTERM", "SIGHUP") and is_default:
                    stack.callback(signal.signal, number, signal.signal(number, end))
        yield stack


def _build(options: argparse.Namespace) -> int:
    from evalreport.api.report import build_files
    from evalreport.engine.progress import Progress

    with _tidy_if_terminated() as stack:
        progress = Progress()
        if sys.stderr.isatty() and not options.quiet:
            from evalreport.render.progress import ProgressBar

            progress = stack.enter_context(ProgressBar())
        results, paths = build_files(options.config, options.output, progress)
    if not options.quiet:
        from evalreport.render.terminal import print_summary

        print_summary(results, paths)
    return results.exit_code


def _render(options: argparse.Namespace) -> int:
    from dataclasses import replace

    from evalreport.api.report import templates_folder
    from evalreport.render.terminal import print_summary
    from evalreport.results import Results

    results = Results.load(options.results)
    if options.templates:
        results = replace(results, templates=templates_folder(options.templates))
    paths = results.save(options.output or options.results.parent)
    if not options.quiet:
        print_summary(results, paths)
    return 0


def _init(options: argparse.Namespace) -> int:
    from evalreport.starter import write_starter

    with _tidy_if_terminated():
        starter = write_starter(options.data, Path())
    print(*starter.summary, f"Wrote {starter.path}", sep="\n")
    print(starter.question or f"Next: evalreport build {starter.path}")
    return 0


def _schema(options: argparse.Namespace) -> int:
    import json

    from evalreport.config import Config

    print(json.dumps(Config.model_json_schema(), indent=2))
    return 0
