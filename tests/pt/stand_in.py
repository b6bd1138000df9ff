# SPDX-License-Identifier: MIT
"""Makes up code that fits a hardware recording whose own program is not at hand.

The packets give only some addresses, and the outcomes of the conditional branches after each. So
a place in the program is named by (address, outcomes since). Each place gets one branch, and each
address a jump to its place. The recording must not compress returns.
"""

import struct

TEXT_START, TEXT_BYTES, CELL_BYTES = 0x401000, 0x86000, 16
JUMP, JUMP_IF_ZERO, JUMP_BY_REGISTER, SYSTEM_CALL = b"\xe9", b"\x0f\x84", b"\xff\xe0", b"\x0f\x05"


def steps_of(listing):
    """From `pt packets`: ("T" or "N", None), or a packet's name and its address."""
    for _, name, value, *_ in (line.split() for line in listing.splitlines()
                               if len(line.split()) > 2):
        if name == "TNT":
            yield from ((outcome, None) for outcome in value)
        elif name == "FUP" or name.startswith("TIP"):
            yield name, int(value, 16) if value.startswith("0x") else None


def walk(steps, leads_to):
    """Each place's branch, and the number of instructions run; or None if `leads_to` has grown.

    An interrupt reveals the address of a place. That place must then lead to the address.
    """
    branches, count, place, is_interrupted = {}, 0, None, False
    for name, address in steps:
        if name == "TIP.PGE":
            place, is_interrupted = (address, ""), False
        if name == "TIP.PGE" or is_interrupted:
            continue
        goal = (address, "") if name == "FUP" else None
        while place != goal and place in leads_to:
            place, count = leads_to[place], count + 1
        if goal:
            if place != goal:
                leads_to[place] = goal
                return None
            is_interrupted = True
            continue
        branch = {"TIP": JUMP_BY_REGISTER, "TIP.PGD": SYSTEM_CALL}.get(name, JUMP_IF_ZERO)
        if branches.setdefault(place, branch) != branch:
            raise ValueError(f"no program fits the packets at {place}")
        count += 1 + (place[1] == "") + (name == "N")
        place = (place[0], place[1] + name) if branch == JUMP_IF_ZERO else (address, "")
    return branches, count


def make(listing):
    """The bytes of the text from TEXT_START on, and how many instructions the recording runs."""
    steps, leads_to = list(steps_of(listing)), {}
    while not (walked := walk(steps, leads_to)):
        pass
    branches, count = walked
    addresses = {address for _, address in steps if address}
    taken = {(address + byte) // CELL_BYTES for address in addresses for byte in (0, 4)}
    free = (at for at in range(TEXT_START, TEXT_START + TEXT_BYTES, CELL_BYTES)
            if at // CELL_BYTES not in taken)
    cells = {place: place[0] if place in leads_to and not place[1] else next(free)
             for place in [*branches, *leads_to]}
    text = bytearray(TEXT_BYTES)

    def put(at, code, target=None):
        if target is not None:
            code += struct.pack("<i", target - at - len(code) - 4)
        text[at - TEXT_START:at - TEXT_START + len(code)] = code
        return at + len(code)

    for place, (address, _) in leads_to.items():
        put(cells[place], JUMP, address)
    for (address, outcomes), branch in branches.items():
        at = cells[address, outcomes]
        if not outcomes:
            put(address, JUMP, at)
        if branch == JUMP_IF_ZERO:
            at = put(at, branch, cells.get((address, outcomes + "T"), 0))
            put(at, JUMP, cells.get((address, outcomes + "N"), 0))
        else:
            put(at, branch)
    return bytes(text), count
