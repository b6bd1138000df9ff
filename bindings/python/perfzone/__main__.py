# SPDX-License-Identifier: MIT
"""Runs a script or a module, with every Python function a zone."""

import argparse
import builtins
import io
import os
import runpy
import sys
from types import ModuleType

from . import Error, is_recording, start
from ._calls import trace_all


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m perfzone", description=__doc__)
    parser.add_argument("-o", "--output", help="a .pzs file or tcp://HOST:PORT; by default where "
                        "`perfzone record` or PERFZONE_OUTPUT records, or else perfzone.pzs")
    parser.add_argument("-m", dest="is_module", action="store_true", help="SCRIPT is a module")
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="SCRIPT [ARGUMENT...]")
    options = parser.parse_args()
    if not options.command:
        parser.error("name a script")
    if not options.is_module and not os.path.exists(options.command[0]):
        parser.error(f"{options.command[0]}: no such file")
    if options.output and is_recording():
        parser.error("-o cannot be used under `perfzone record` or with PERFZONE_OUTPUT")
    return options


def run_script(path: str) -> None:
    """Unlike runpy's, this __main__ lasts for the threads and exit handlers that outlive it."""
    with io.open_code(path) as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(__file__=path, __builtins__=builtins)
    trace_all()
    exec(code, vars(module))


def main() -> None:
    options = parse_options()
    if not is_recording():
        output = options.output or os.environ.get("PERFZONE_OUTPUT") or "perfzone.pzs"
        try:
            start(output)
        except Error as error:
            sys.exit(f"perfzone: {error}")
        print(f"perfzone: recording to {output}", file=sys.stderr)
        is_path = "://" not in output and output != "ring"
        os.environ["PERFZONE_OUTPUT"] = os.path.abspath(output) if is_path else output

    sys.argv = options.command
    target = options.command[0]
    if options.is_module:
        trace_all()
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    elif os.path.isdir(target) or target.endswith((".pyz", ".zip", ".pyc")):
        trace_all()
        runpy.run_path(target, run_name="__main__")
    else:
        run_script(os.path.abspath(target))


if __name__ == "__main__":
    main()
