"""The `tanglewood` command. Each subcommand is a module here with a `main(arguments)`."""

import argparse
import importlib
import sys

from tanglewood import __version__

_COMMANDS = {
    "run": "run a DGL, LightGBM or PyG program, unchanged, on tanglewood",
    "boost": "train and predict from files, with LightGBM's config files and arguments",
    "doctor": "list the devices, check every kernel on each, and print a report",
}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="tanglewood",
        description="Graph neural networks and boosted trees on any GPU.",
        epilog="`tanglewood COMMAND --help` describes a command.",
    )
    parser.add_argument("--version", action="version", version=f"tanglewood {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    command = parser.parse_args(sys.argv[1:2]).command
    status: int = importlib.import_module(f"{__name__}.{command}").main(sys.argv[2:])
    return status
