# SPDX-License-Identifier: MIT
"""zone as a decorator. A wrapper is the same sort of function as the one that it wraps."""

import functools
import inspect
import weakref
from collections.abc import AsyncGenerator, Callable, Generator
from types import CodeType
from typing import Any

from ._core import Fiber, Steps, Zone, in_fiber, zone

Function = Callable[..., Any]
NewZone = Callable[[], Zone]

decorated: weakref.WeakSet[CodeType] = weakref.WeakSet()


class _ZoneInFiber:
    """A zone on a stack of its own, so that it holds nothing that runs while it is suspended."""

    def __init__(self, new_zone: NewZone, name: str) -> None:
        self.zone = new_zone()
        self.fiber = Fiber(name)

    def __enter__(self) -> Fiber:
        with self.fiber:
            self.zone.__enter__()
        return self.fiber

    def __exit__(self, *exception: object) -> None:
        with self.fiber:
            self.zone.__exit__(*exception)


def _wrap_function(function: Function, new_zone: NewZone, name: str) -> Function:
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        with new_zone():
            return function(*arguments, **keywords)

    return wrapper


def _wrap_coroutine(function: Function, new_zone: NewZone, name: str) -> Function:
    async def wrapper(*arguments: Any, **keywords: Any) -> Any:
        if in_fiber():
            with new_zone():
                return await function(*arguments, **keywords)
        with _ZoneInFiber(new_zone, name) as fiber:
            return await Steps(fiber, function(*arguments, **keywords))

    return wrapper


def _wrap_generator(function: Function, new_zone: NewZone, name: str) -> Function:
    def wrapper(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        with _ZoneInFiber(new_zone, name) as fiber:
            return (yield from Steps(fiber, function(*arguments, **keywords)))

    return wrapper


def _wrap_async_generator(function: Function, new_zone: NewZone, name: str) -> Function:
    async def wrapper(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        with _ZoneInFiber(new_zone, name) as fiber:
            generator = function(*arguments, **keywords)
            step = generator.asend(None)
            while True:
                try:
                    value = await Steps(fiber, step)
                except StopAsyncIteration:
                    return
                try:
                    step = generator.asend((yield value))
                except GeneratorExit:
                    await Steps(fiber, generator.aclose())
                    raise
                except BaseException as error:
                    step = generator.athrow(error)

    return wrapper


def decorate(function: Any, template: Zone | None) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(decorate(function.__func__, template))
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"a zone takes a name or a function, not {function!r}")

    name = getattr(function, "__qualname__", type(function).__qualname__)
    code = getattr(inspect.unwrap(function), "__code__", None)
    if isinstance(code, CodeType):
        decorated.add(code)
    wrap = (_wrap_coroutine if inspect.iscoroutinefunction(function)
            else _wrap_generator if inspect.isgeneratorfunction(function)
            else _wrap_async_generator if inspect.isasyncgenfunction(function)
            else _wrap_function)
    new_zone = functools.partial((template or zone(name))._at, code)
    return functools.wraps(function)(wrap(function, new_zone, name))
