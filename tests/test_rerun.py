"""The rerun line of a failure. tests/test_report_page.py copies one from the page and runs it."""

import argparse
import shlex
import shutil
from dataclasses import fields, replace

from conformance.arch import Target
from conformance.execution.device import CPU
from conformance.reporting.rerun import rerun_command
from conformance.running.environment import Environment
from conformance.running.options import add_options, read_settings
from conformance.running.settings import Settings
from conformance.testgen.cases import Case
from tests.support import CHECKOUT, SMALL, finish, in_project, replace_in, start

CASE = Case(SMALL, "nvcc")
CHANGE_NO_VERDICT = {
    *("level", "compilers", "shard", "resume", "changed_from"),
    *("reports", "worker", "shrink_time", "locate"),
}


def _settings_of_rerun(settings, device, ran_on):
    environment = Environment(settings, "run")
    environment.device = device
    words = shlex.split(rerun_command(CASE, environment, CASE.name, ran_on))
    parser = argparse.ArgumentParser()
    add_options(parser.add_argument)
    return read_settings(parser.parse_args(words[words.index(CASE.name) + 1 :]))


def test_every_setting_that_can_change_a_verdict_is_repeated(tmp_path):
    paths = {name: tmp_path / f"my {name}" for name in ("cutlass", "cuda_home", "kernel_cache", "problems")}
    given = paths | {"known_issues": (tmp_path / "a", tmp_path / "b"), "target": Target.parse("sm_90a")}
    given |= {"run_on": "none", "sanitize": "memcheck", "data_seed": 7, "random_problems": 3}
    given |= {"kernel_timeout": 0.5, "compile_timeout": 30}
    assert given.keys() == {field.name for field in fields(Settings)} - CHANGE_NO_VERDICT
    again = _settings_of_rerun(Settings(**given), None, None)
    assert {name: getattr(again, name) for name in given} == given


def test_the_device_and_target_that_auto_chose_are_repeated():
    gpu = replace(CPU, name="NVIDIA H200", capability=90, is_gpu=True)
    found = [_settings_of_rerun(Settings(), *devices) for devices in ((gpu, gpu), (gpu, CPU), (CPU, CPU))]
    assert [(each.run_on, str(each.target)) for each in found] == [
        ("gpu", "sm_90a"),
        ("cpu", "sm_90a"),
        ("cpu", "None"),
    ]


def test_a_nightly_case_of_a_family_from_a_conftest_reruns_from_another_folder(tmp_path):
    project = tmp_path / "project"
    family = shutil.copytree(CHECKOUT / "tests" / "toy_family", project / "toy_family")
    (project / "conftest.py").write_text(
        "import conformance, toy_family\nconformance.register_family(toy_family.ToyFamily())"
    )
    replace_in(family / "kernel.cu.j2", "weights[row]", "weights[row] + 1")
    replace_in(family / "suites.py", "smoke", "nightly")
    _, results = in_project(project, "toy_family/suites.py", "--level=nightly", "-k", "threads32 and nvrtc")
    (result,) = results.values()
    words = shlex.split(result.text.rpartition("\nrerun")[2])
    again = finish(start("pytest", *words[words.index("pytest") + 1 :], cwd=tmp_path))
    assert (again.returncode, result.text.partition("\n")[0] in again.stdout) == (1, True), again.stdout
