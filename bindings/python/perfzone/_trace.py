# SPDX-License-Identifier: MIT
"""Queries of a trace, through the `perfzone` command."""

import os
import warnings
from typing import Any, SupportsIndex

from ._core import Error


class Row(tuple[Any, ...]):
    """A tuple whose values also go by their columns' names: row["name"] or row.name."""

    _fields: tuple[str, ...]  # pandas takes its columns from this, as from a named tuple

    def __getitem__(self, key: SupportsIndex | slice | str) -> Any:
        return self._asdict()[key] if isinstance(key, str) else super().__getitem__(key)

    def __getattribute__(self, name: str) -> Any:
        # A column comes before a tuple's own `count` and `index`.
        fields = super().__getattribute__("__dict__").get("_fields", ())
        return self[fields.index(name)] if name in fields else super().__getattribute__(name)

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self))


class Trace:
    """A trace or a stream file. Each query sees all that it holds by then."""

    def __init__(self, path: str | os.PathLike[str], command: str = "perfzone") -> None:
        self.path = os.path.abspath(path)
        self.command = command
        os.stat(self.path)

    def __repr__(self) -> str:
        return f"perfzone.open({self.path!r})"

    def sql(self, query: str) -> list[Row]:
        """The rows of one SELECT. What the answer lacks, such as lost events, is a warning."""
        # Programs that only record should not wait for these imports.
        import json
        import subprocess

        try:
            done = subprocess.run(
                [self.command, "sql", "--json", "--bare-numbers", "--", self.path, query],
                stdin=subprocess.DEVNULL, capture_output=True, check=False)
        except FileNotFoundError:
            raise Error(f"queries need the command `{self.command}`, which was not found") from None
        if done.returncode != 0:
            raise Error(done.stderr.decode(errors="replace").strip().removeprefix("perfzone: "))
        answer = json.loads(done.stdout)
        for lack in answer["lacks"]:
            warnings.warn(lack["message"], stacklevel=2)
        shared = {"_fields": tuple(answer["columns"])}
        rows = [Row(values) for values in answer["rows"]]
        for row in rows:
            row.__dict__ = shared
        return rows


def open(trace: str | os.PathLike[str], *, command: str = "perfzone") -> Trace:
    """Open a .pz trace or a .pzs stream file. `command` is the path of the perfzone command."""
    return Trace(trace, command)
