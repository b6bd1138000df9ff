#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""A service with one zone, whose requests are now and then slow for three different reasons.

    perfzone record -o words.pz -- python examples/word_service.py
    perfzone why words.pz
"""

import gc
import random
import threading
import time

import perfzone

WORDS = [f"{random.getrandbits(40):x}" for _ in range(200_000)]
ENTRIES = [[word, [len(word)]] for word in WORDS * 2]  # enough objects for a slow collection


def count_letters(words: list[str]) -> int:
    return sum(len(word) for word in words)


def rebuild_index() -> dict[str, int]:
    index: dict[str, int] = {}
    for word in WORDS:
        index[word[:3]] = index.get(word[:3], 0) + 1
    return index


def sort_words() -> None:
    sorted(WORDS)  # one call into C, which keeps the GIL throughout


def handle(number: int) -> None:
    with perfzone.zone("request", id=number) as zone:
        if number % 100 == 20:
            rebuild_index()
        if number % 100 == 50:
            gc.collect()
        if number % 100 == 80:
            threading.Thread(target=sort_words, name="housekeeper").start()
        zone.set(letters=count_letters(WORDS[:5000]))


def main() -> None:
    for number in range(500):
        handle(number)
        time.sleep(0.001)


if __name__ == "__main__":
    main()
