"""The `bartorch` command."""

import sys
import warnings
from collections.abc import Sequence

from bartorch._config import __version__
from bartorch.cli import demo, denoise, pics
from bartorch.cli.options import Parser, UsageError

_COMMANDS = {"pics": pics, "denoise": denoise, "demo": demo}


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command line, and returns its exit status: 1 for bad data and 2 for bad usage."""
    try:
        arguments = _parser().parse_args(argv)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _report("warning", message)
            _COMMANDS[arguments.command].run(arguments)
    except OSError as error:
        _report("error", f"{error.filename}: {error.strerror}" if error.filename else error)
        return 1
    except (ValueError, TypeError, ArithmeticError, ImportError) as error:
        _report("error", error)
        return 2 if isinstance(error, UsageError) else 1
    except MemoryError as error:
        _report("error", f"out of memory. {error}")
        return 1
    except KeyboardInterrupt:
        _report("error", "interrupted")
        return 130
    return 0


def _parser() -> Parser:
    parser = Parser("bartorch", description="Regularized MRI reconstruction, with BART's numbers.")
    parser.add_argument("--version", action="version", version=f"bartorch {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        summary = (module.__doc__ or "").strip()
        module.declare(commands.add_parser(name, help=summary, description=summary))
    return parser


def _report(kind: str, message: object) -> None:
    print(f"bartorch: {kind}:", *str(message).splitlines(), file=sys.stderr)
