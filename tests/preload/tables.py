# SPDX-License-Identifier: MIT
"""Reads the trace t.pz of a test through SQL."""

import csv


def rows(case, query):
    lines = case.perfzone("sql", "t.pz", query, "--csv").stdout.splitlines()
    return list(csv.reader(lines))[1:]
