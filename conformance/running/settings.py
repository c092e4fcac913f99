"""What a user can choose for a run."""

from dataclasses import dataclass, field
from pathlib import Path

from conformance.arch import Target
from conformance.kernels.kernel import COMPILERS
from conformance.testgen.shards import Shard
from conformance.testgen.suite import Level
from conformance.toolchain.cache import default_folder

RUN_ON = ("auto", "gpu", "cpu", "none")


@dataclass(frozen=True)
class Settings:
    """The values of the command-line options. `options.py` has each one's flag and help."""

    run_on: str = "auto"
    level: Level = Level.STANDARD
    compilers: tuple[str, ...] = COMPILERS
    cutlass: Path | None = None
    cuda_home: Path | None = None
    target: Target | None = None
    kernel_cache: Path = field(default_factory=default_folder)
    data_seed: int = 0
    kernel_timeout: float = 60
    known_issues: tuple[Path, ...] = ()
    shard: Shard | None = None
    reports: Path = Path("reports")
    worker: int = 0
    """Workers take the visible GPUs in turn."""
    sanitize: str | None = None
    shrink_time: float = 10
    problems: Path | None = None
    compile_timeout: float = 900
    resume: Path | None = None
    random_problems: int = 0
    locate: int = 5
    changed_from: str | None = None
