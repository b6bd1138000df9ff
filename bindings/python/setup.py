# SPDX-License-Identifier: MIT
"""Builds the extension, and puts libperfzone beside it.

The library stays a shared one, so that marked C code in the same process uses the same copy.
"""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from setuptools import Extension, setup  # type: ignore[import]
from setuptools.command.build_ext import build_ext  # type: ignore[import]

ROOT = Path(__file__).resolve().parents[2]


class BuildWithLibrary(build_ext):  # type: ignore[misc]
    def build_extension(self, extension: Extension) -> None:
        package = Path(self.get_ext_fullpath(extension.name)).parent
        package.mkdir(parents=True, exist_ok=True)
        if not shutil.which("cmake"):
            raise SystemExit("building perfzone needs cmake, a C compiler and LZ4's headers")
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["cmake", "-S", ROOT, "-B", folder, "-DPERFZONE_TOOLS=OFF",
                            "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_INSTALL_LIBDIR=lib"], check=True)
            subprocess.run(["cmake", "--build", folder, "--target", "perfzone_shared", "--parallel",
                            str(os.cpu_count() or 1)], check=True)
            library, = Path(folder, "lib").glob("libperfzone.so.*")
            extension.extra_objects = [shutil.copy(library, package)]
        self.force = True
        super().build_extension(extension)


setup(
    version=".".join(re.findall(r"^#define PZ_VERSION_\w+ (\d+)$",
                                (ROOT / "include/perfzone/status.h").read_text(), re.MULTILINE)),
    cmdclass={"build_ext": BuildWithLibrary},
    ext_modules=[Extension("perfzone._core", sorted(map(str, Path("extension").glob("*.c"))),
                           include_dirs=[str(ROOT / "include")],
                           extra_compile_args=["-fvisibility=hidden", "-fno-plt"],
                           extra_link_args=["-Wl,-rpath,$ORIGIN"])],
)
