# SPDX-License-Identifier: MIT
"""Adapts other modules once they are imported, so that nobody pays for one that goes unused."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Finder:
    """Finds nothing itself, but adds a step to the loader that the other finders choose."""

    def __init__(self) -> None:
        self.adapters: dict[str, Callable[[Any], None]] = {}

    def find_spec(self, name: str, path: Sequence[str] | None,
                  target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self.adapters:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1:]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                spec.loader = _Loader(spec, self.adapters[name])  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, spec: ModuleSpec, adapt: Callable[[Any], None]) -> None:
        self._spec = spec
        self._inner: Any = spec.loader
        self._adapt = adapt

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._inner
        self._inner.exec_module(module)
        self._adapt(module)


_finder = _Finder()
sys.meta_path.insert(0, _finder)


def when_imported(name: str, adapt: Callable[[Any], None]) -> None:
    if name in sys.modules:
        adapt(sys.modules[name])
    else:
        _finder.adapters[name] = adapt
