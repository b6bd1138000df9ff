# SPDX-License-Identifier: MIT
"""One test for each page of the manual. CONTRIBUTING.md says what is done with each block."""

import functools
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import fixtures
import harness
import pages
import servers

COMPILERS = {"c": ("cc", "-std=c11", "context.h"), "cpp": ("c++", "-std=c++17", "context.hpp")}
DEFINES_FUNCTION = re.compile(r"^\w+ [\w *]+\(.*\)\s*\{", re.MULTILINE)
PROGRAM_PORT, HTTP_PORT = ":7420", ":7421"
# Up to the end of the command, or to the program that it runs.
CALL = re.compile(r"(?m)(?:(?<![\w/.=-])(?<!-m )perfzone (?!=)|PERFZONE_OPTIONS=)"
                  r"(.*?)(?= -- |[|;#)]|$)")


@functools.cache
def help_of(*command):
    if not all(word.isalpha() for word in command):
        return ""  # An option could take --help for its value, and the command would run.
    done = subprocess.run([harness.PERFZONE, *command, "--help"], capture_output=True,
                          encoding="utf-8", timeout=harness.PATIENCE_SECONDS, check=False)
    return done.stdout if done.returncode == 0 else ""


def unknown_words(text):
    """The commands and options of the calls of perfzone in `text` that --help does not list."""
    for call in CALL.finditer(re.sub(r"\"[^\"]*\"|'[^']*'|\\\n", "", text)):
        words = ["serve"] * call[0].startswith("PERFZONE_OPTIONS") + call[1].split()
        if not words or words[0].startswith("-"):
            continue
        command = next((words[:count] for count in (2, 1) if help_of(*words[:count]).startswith(
            f"Usage: perfzone {' '.join(words[:count])} ")), None)
        if not command:
            yield " ".join(words[:2])
            continue
        rows = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)", help_of(*command), re.MULTILINE)
        listed = {"--help"}.union(*rows)
        yield from (word for word in words
                    if re.match(r"--?[a-z]", word) and word.partition("=")[0] not in listed)


class Manual(servers.Case):
    @classmethod
    def setUpClass(cls):
        home = Path(tempfile.mkdtemp(prefix="perfzone-docs-"))
        cls.addClassCleanup(shutil.rmtree, home)
        cls.env, cls.fixtures = fixtures.as_installed(home), fixtures.make(home)

    def execute(self, *command):
        return self.run_command(*command, env=self.env, stdin=subprocess.DEVNULL).stdout

    def compile_block(self, block):
        compiler, standard, context = COMPILERS[block.language]
        text = block.text
        if "#include" not in text:
            if not DEFINES_FUNCTION.search(text):
                text = f"void fragment(void) {{\n{text}}}\n"
            text = f'#include "{fixtures.HERE / context}"\n{text}'
        source = self.dir / f"sample.{block.language}"
        source.write_text(text)
        command = [compiler, standard, "-Wall", "-Wextra", "-Werror", source]
        if "int main(" not in text:
            return self.execute(*command, "-c")
        self.execute(*command, "-lperfzone", "-o", "sample")
        return self.execute("./sample")

    def run_queries(self, block):
        output = ""
        for query in block.text.split(";")[:-1]:
            rows = self.execute("perfzone", "sql", "server.pz", "--csv", query)
            self.assertGreater(len(rows.splitlines()), 1, f"no rows from {query}")
            output += rows
        self.assertEqual(block.text.split(";")[-1].strip(), "", "a query ends with ;")
        return output

    def start_server(self, command):
        """It runs until the page ends, on free loopback ports in place of the usual ones."""
        self.assertNotRegex(command, r"--listen|--http(?! :7421)", "only the usual addresses")
        words = shlex.split(command.replace(f"--http {HTTP_PORT}", ""), comments=True)[1:]
        words += ["--http", "127.0.0.1:0"]
        words += ["--listen", "127.0.0.1:0"] if words[0] == "serve" else ["--no-browser"]
        self.server = self.watched(servers.Server(self.dir / "server.log", *words, env=self.env,
                                                  cwd=self.dir))
        self.ports[HTTP_PORT] = f":{self.server.http_port}"
        if words[0] == "serve":
            self.ports[PROGRAM_PORT] = f":{self.server.program_port}"
        self.assertEqual(self.server.request("/").status, 200)
        return ""

    def run_shell(self, command):
        if re.match(r"perfzone (serve|view) ", command):
            return self.start_server(command)

        def own_server(address):
            self.assertIn(address[1], ("localhost", "127.0.0.1"))
            self.assertIn(address[2], self.ports, "the page has started no such server")
            return f"127.0.0.1{self.ports[address[2]]}"

        command = re.sub(r"([\w.-]+)(:\d{4})\b", own_server, command)
        output = self.execute("bash", "-euo", "pipefail", "-c", command)
        if "PERFZONE_OUTPUT=tcp:" in command:
            self.wait_until(lambda: any(session["zones"] and session["state"] != "live"
                                        for session in self.server.sessions()), "it has arrived")
        return output

    def run_lisp(self, block):
        """Each block builds on those before it."""
        with (self.dir / "sample.lisp").open("a") as source:
            source.write(block.text)
        return self.execute("sbcl", "--no-userinit", "--non-interactive", "--load", "sample.lisp")

    def run_block(self, block):
        if block.language in COMPILERS:
            return self.compile_block(block)
        if block.language == "sql":
            return self.run_queries(block)
        if block.language == "python":  # The python tier has the package, and runs these.
            compile(block.text, block.place, "exec")
            return ""
        if block.language == "rust":  # The rust tier runs these.
            return ""
        if block.language == "lisp":
            return self.run_lisp(block)
        self.assertIn(block.language, ("sh", "console"), "name its language, or say why not run")
        commands = block.commands()
        self.assertTrue(commands)
        return "".join(self.run_shell(command) for command in commands)

    def check_block(self, block):
        self.assertLessEqual({kind for kind, _ in block.notes}, {"not run", "prints"})
        if block.language == "text":
            self.assertNotRegex(block.text, r"(?m)^(\$ |perfzone [a-z])", "a command is not text")
        elif reasons := block.noted("not run"):
            self.assertTrue(all(reasons), "say why")
            self.assertEqual(list(unknown_words(block.text)), [])
            print(f"\n  {block.place} is not run: {reasons[0]}", end=" ", flush=True)
        else:
            output = self.run_block(block)
            for expected in block.noted("prints"):
                self.assertIn(expected, output)

    def check_link(self, page, link):
        name, _, anchor = link.partition("#")
        target = page.path.parent / name if name else page.path
        self.assertTrue(target.exists(), "no such file")
        if anchor:
            self.assertIn(anchor, pages.Page(target).anchors())

    def check_page(self, page):
        shutil.copytree(self.fixtures, self.dir, dirs_exist_ok=True)
        self.ports = {}
        self.assertNotIn("```", page.prose, "a fence is not closed")
        for block in page.blocks:
            with self.subTest(block.place):
                self.check_block(block)
        for span in page.code_spans():
            if span.startswith("perfzone "):
                with self.subTest(span):
                    self.assertEqual(list(unknown_words(span.replace("\n", " "))), [])
        for link in page.links():
            with self.subTest(link):
                self.check_link(page, link)

    def test_faults_in_a_page_are_caught(self):
        self.ports, path = {}, self.dir / "page.md"
        for fault in ("```\nls\n```", "```sh\nfalse | cat\n```", "```console\n$ false\n```",
                      "```c\nPZ_PLOT(1);\n```", "```cpp\nperfzone::latch latch;\n```",
                      "```sh\ncurl localhost:7421\n```", "<!-- prints: b -->\n```sh\necho a\n```",
                      "<!-- not run: a test -->\n```sh\nperfzone pt record --stepp -- a\n```",
                      "<!-- not run: a test -->\n```sh\nperfzone pt recall\n```"):
            path.write_text(fault)
            with self.subTest(fault), self.assertRaises(AssertionError):
                self.check_block(pages.Page(path).blocks[0])
        for link in ("absent.md", "#absent"):
            with self.subTest(link), self.assertRaises(AssertionError):
                self.check_link(pages.Page(path), link)


for each in pages.read_all():
    name = re.sub(r"\W", "_", str(each.path.relative_to(harness.SOURCE).with_suffix("")))
    setattr(Manual, f"test_{name}", lambda self, page=each: self.check_page(page))

if __name__ == "__main__":
    harness.PATIENCE_SECONDS = 600  # One command compiles all of Lua.
    harness.main()
