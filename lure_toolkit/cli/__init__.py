"""The ``lure`` command. It parses, calls and prints; each command imports what it needs."""

import gc
import signal
import sys

import typer

from lure_toolkit import __version__
from lure_toolkit.cli import compare, denoise, other, train
from lure_toolkit.cli.output import print_error
from lure_toolkit.cli.usage import PlainCommand

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    denoise.denoise, other.tune, compare.compare, train.train, other.noise, other.simulate,
    other.demo,
):  # fmt: skip
    app.command(cls=PlainCommand)(command)


@app.callback(invoke_without_command=True)
def _lure(context: typer.Context, version: bool = typer.Option(False, "--version")) -> None:
    """Remove speckle without ground truth."""
    if version or context.invoked_subcommand is None:
        print(__version__ if version else context.get_help())
        raise typer.Exit


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit status; an error is one line."""
    try:
        return app(arguments, prog_name="lure", standalone_mode=False, obj=arguments) or 0
    except KeyboardInterrupt, typer.Abort:
        return 130
    except Exception as error:
        print_error(error)
        return getattr(error, "exit_code", 1)


def main() -> None:
    """Run the process's command line."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that partial files are removed
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # The libraries make a million objects as they load, and none of them is garbage.
    gc.set_threshold(200_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
