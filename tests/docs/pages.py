# SPDX-License-Identifier: MIT
"""Reads the manual: each page's fenced blocks, their notes, and its links and anchors."""

import re
import subprocess
from dataclasses import dataclass

import harness

FENCED = re.compile(r"^(?P<notes>(?:<!-- .* -->\n)*) *```(?P<language>.*)\n"
                    r"(?P<text>(?:.*\n)*?) *```$", re.MULTILINE)


@dataclass
class Block:
    place: str
    language: str
    text: str
    notes: list  # (kind, text), from the comments just above it

    def noted(self, wanted):
        return [text for kind, text in self.notes if kind == wanted]

    def commands(self):
        """A command takes as many lines as the shell needs."""
        commands, pending = [], ""
        for line in self.text.splitlines(keepends=True):
            if self.language == "console" and not pending:
                line = line[2:] if line.startswith("$ ") else ""
            pending += line
            if pending.strip() and is_whole(pending):
                commands.append(pending.strip())
                pending = ""
        assert not pending.strip(), f"{self.place}: the shell cannot read: {pending}"
        return commands


def is_whole(command):
    return not command.endswith("\\\n") and subprocess.run(
        ["bash", "-n", "-c", command], stderr=subprocess.DEVNULL, check=False).returncode == 0


class Page:
    def __init__(self, path):
        self.path, text = path, path.read_text(encoding="utf-8")
        self.prose = FENCED.sub("", text)
        self.blocks = []
        for found in FENCED.finditer(text):
            line = text.count("\n", 0, found.start("text"))
            notes = [note.partition(": ")[::2]
                     for note in re.findall(r"<!-- (.*) -->", found["notes"])]
            place = f"{path.name}:{line}"
            self.blocks.append(Block(place, found["language"], found["text"], notes))

    def code_spans(self):
        return re.findall(r"`([^`]+)`", self.prose)

    def links(self):
        targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]+`", "", self.prose))
        return [target for target in targets if "://" not in target]

    def anchors(self):
        """As GitHub makes them."""
        anchors = []
        for heading in re.findall(r"^#+ (.*)", self.prose, re.MULTILINE):
            anchor = first = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            repeats = 0
            while anchor in anchors:
                repeats += 1
                anchor = f"{first}-{repeats}"
            anchors.append(anchor)
        return anchors


def read_all():
    paths = [harness.SOURCE / "README.md", harness.SOURCE / "CONTRIBUTING.md",
             harness.SOURCE / "CHANGELOG.md",
             *sorted((harness.SOURCE / "docs").rglob("*.md"))]
    return [Page(path) for path in paths]
