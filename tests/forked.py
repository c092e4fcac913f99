"""A git repository of CUTLASS's headers, with one more header and a suite whose kernel is quick to build."""

import shutil
import subprocess
from pathlib import Path

from conformance.toolchain.headers import find_cutlass
from tests.support import in_project

SCALING = "cutlass/scaling.h"
_SUITE = """
from conformance import Size, Suite, Tensor, UserKernel

suite = Suite(
    UserKernel(
        arch=80,
        header="mine.cuh",
        function="scaling::launch",
        sizes={"count": Size(tile=64)},
        inputs={"x": Tensor("f32", "count")},
        outputs={"y": Tensor("f32", "count")},
        reference=lambda x: 2 * x,
    )
)
"""


class Fork:
    def __init__(self, folder):
        self.top, self.include, self.project = folder / "fork", folder / "fork" / "include", folder / "mine"
        shutil.copytree(find_cutlass(None).include, self.include, copy_function=shutil.copyfile)
        shutil.copyfile(Path(__file__).parent / "probes" / "scaling.h", self.include / SCALING)
        self.project.mkdir()
        (self.project / "mine.cuh").write_text(f'#include "cutlass/cutlass.h"\n#include "{SCALING}"\n')
        (self.project / "test_mine.py").write_text(_SUITE)
        self.git("init", "--quiet", "--initial-branch=main")
        self.commit("the start")

    def git(self, *arguments):
        settings = (
            "user.name=test",
            "user.email=test@example.invalid",
            "commit.gpgsign=false",
            "core.compression=0",
        )
        options = [word for setting in settings for word in ("-c", setting)]
        return subprocess.check_output(["git", *options, *arguments], cwd=self.top, text=True).strip()

    def commit(self, message):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def line_of(self, text, header=SCALING):
        lines = (self.include / header).read_text().split("\n")
        return next(number for number, line in enumerate(lines, 1) if text in line)

    def pytest(self, *arguments):
        return in_project(
            self.project, f"--cutlass={self.top}", "--run-on=cpu", "--compilers=nvcc", *arguments
        )
