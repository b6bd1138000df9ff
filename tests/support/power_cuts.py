# SPDX-License-Identifier: MIT
"""Replays a server's system calls, as strace logged them, on a disk that may lose what is unsynced.

The disk promises only what POSIX does. A file's bytes are safe once the file is synced, and a name
once its folder is. Of the rest, a power cut keeps any part.
"""

import os
import re

import streams

CALLS = "mkdir,mkdirat,openat,pwrite64,ftruncate,truncate,fsync,fdatasync,rename,renameat," \
        "renameat2,unlink,unlinkat,sendto"
SECTOR_BYTES = 512
TEXT = r"((?:\\x..)*)"
# SQLite looks after this file, and it is made again from the traces.
SUMMARIES = "".join(f"\\x{byte:02x}" for byte in b"/summaries.db")


def strace(log):
    """A wrapper for a command. With -D the command keeps its process id."""
    return ["strace", "-D", "-f", "-qq", "-y", "-xx", "-s", 1 << 24, "-e", f"trace={CALLS}",
            "-o", log]


def unescape(text):
    return bytes.fromhex(text.replace("\\x", ""))


class Inode:
    """A file, whose changes are (offset, bytes), or a folder, whose changes are {name: inode}."""

    def __init__(self, is_folder):
        self.is_folder, self.changes, self.synced, self.names = is_folder, [], 0, {}

    def link(self, change):
        self.changes.append(change)
        self.names.update(change)

    def after_cut(self, survives):
        """Bytes, or a dict of names. `survives()` decides on each unsynced sector or name."""
        names, data = {}, bytearray()
        for number, change in enumerate(self.changes):
            if self.is_folder:
                names.update(change if number < self.synced or survives() else {})
                continue
            offset, written = change
            step = max(len(written), 1) if number < self.synced else SECTOR_BYTES
            for at in range(0, len(written), step):
                if number < self.synced or survives():
                    piece = written[at:at + step]
                    data += bytes(max(offset + at - len(data), 0))
                    data[offset + at:offset + at + len(piece)] = piece
        if not self.is_folder:
            return bytes(data)
        return {name: inode.after_cut(survives) for name, inode in names.items() if inode}


class Disk:
    def __init__(self, root):
        self.root_path, self.root = os.path.realpath(root), Inode(is_folder=True)
        self.acknowledged = 0
        self.syncing = {}

    def find(self, path):
        relative, inode = os.path.relpath(path, self.root_path), self.root
        for name in relative.split("/") if relative != "." else []:
            inode = inode and inode.names.get(name)
        return inode

    def link(self, path, inode):
        if folder := self.find(os.path.dirname(path)):
            folder.link({os.path.basename(path): inode})

    def paths(self, arguments):
        return [os.path.join(unescape(folder).decode(), unescape(name).decode())
                for folder, name in re.findall(f'(?:<{TEXT}>, )?"{TEXT}"', arguments)]

    def opened(self, arguments):
        return self.find(unescape(re.match(f"\\d+<{TEXT}>", arguments)[1]).decode())

    def begin(self, thread, call, arguments):
        """A sync covers only what came before it began, and a send may arrive at once."""
        if call in ("fsync", "fdatasync") and (inode := self.opened(arguments)):
            self.syncing[thread] = (inode, len(inode.changes))
        sent = unescape(re.search(f'"{TEXT}"', arguments)[1]) if call == "sendto" else b""
        while sent.startswith(b"\x89PZS"):
            header = streams.HEADER.unpack_from(sent)
            if header[2] in (streams.ACK, streams.WELCOME):
                first = streams.take_varint(sent[streams.HEADER_BYTES:])[0]
                self.acknowledged = max(self.acknowledged, first)
            sent = sent[streams.HEADER_BYTES + header[6]:]

    def end(self, thread, call, arguments):
        if call in ("fsync", "fdatasync") and thread in self.syncing:
            inode, count = self.syncing.pop(thread)
            inode.synced = max(inode.synced, count)
        elif call == "pwrite64" and (inode := self.opened(arguments)):
            data, offset = re.search(f'"{TEXT}", \\d+, (\\d+)', arguments).groups()
            inode.changes.append((int(offset), unescape(data)))
        elif call.startswith("mkdir") or (call == "openat" and "O_CREAT" in arguments):
            self.link(self.paths(arguments)[0], Inode(is_folder=call != "openat"))
        elif call.startswith("unlink"):
            self.link(self.paths(arguments)[0], None)
        elif call.startswith("rename"):
            old, new = self.paths(arguments)
            self.find(os.path.dirname(new)).link(
                {os.path.basename(old): None, os.path.basename(new): self.find(old)})
        else:
            assert "truncate" not in call, "the disk does not model that"

    def replay(self, log):
        """Yields the name of each call as it begins, and as it ends."""
        begun = {}
        for line in log.read_text().splitlines():
            if start := re.match(r"(\d+) +(\w+)\((.*)", line):
                thread, call, arguments = start.groups()
                begun[thread] = None if SUMMARIES in line[:4096] else (call, arguments)
                if begun[thread] and call != "openat":
                    self.begin(thread, call, arguments)
                    yield call
            thread = line.split()[0]
            if begun.get(thread) and re.search(r"\) += \d", line[-4096:]):
                self.end(thread, *begun[thread])
                if begun[thread][0] != "openat":
                    yield begun[thread][0]
