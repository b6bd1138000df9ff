# SPDX-License-Identifier: MIT
"""The outline of a JSON answer: its members and their types, without the values."""

import functools

ANY = "any"


def merged(a, b):
    if a is None or b is None:
        return b if a is None else a
    if isinstance(a, dict) and isinstance(b, dict):
        return {key: merged(a.get(key), b.get(key)) for key in {**a, **b}}
    if isinstance(a, list) and isinstance(b, list):
        return [merged(a[0], b[0])]
    return a if a == b else ANY


def outline(value):
    """An array becomes one item that stands for all of its own. Null says nothing of the type."""
    if isinstance(value, dict):
        return {key: outline(member) for key, member in value.items()}
    if isinstance(value, list):
        return [functools.reduce(merged, map(outline, value), None)]
    return {bool: "boolean", int: "number", float: "number", str: "string"}.get(type(value))


def lost(old, new, path=""):
    """The members of one outline that a later one lacks, or has with another type."""
    if old in (None, ANY):
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        return [loss for key in old for loss in (
            lost(old[key], new[key], f"{path}.{key}") if key in new else [f"{path}.{key}"])]
    if isinstance(old, list) and isinstance(new, list):
        return lost(old[0], new[0], f"{path}[]")
    return [] if old == new else [path]
