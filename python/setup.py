"""Builds a wheel that carries the sumac program, and so is for one platform and any Python.

Go builds the program from this checkout, unless src/sumac/bin has one already. GOOS and GOARCH
choose the platform, and SUMAC_VERSION the version.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

HERE = Path(__file__).resolve().parent
RELEASE = os.environ.get("SUMAC_VERSION", "source")

# The program is static, so any C library will do. Go sets the oldest macOS.
PLATFORMS = {
    "linux/amd64": "manylinux_2_17_x86_64.musllinux_1_1_x86_64",
    "linux/arm64": "manylinux_2_17_aarch64.musllinux_1_1_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
    "windows/amd64": "win_amd64",
    "windows/arm64": "win_arm64",
}


def version(release: str) -> str:
    """Spells a release as Python's packaging requires: v1.2.3-4-gabc becomes 1.2.3+4.gabc."""
    match = re.fullmatch(r"v?(\d+(?:\.\d+)+(?:-?(?:a|b|rc)\.?\d+)?)(?:[-+](.*))?", release)
    number, rest = match.groups("") if match else ("0", release)
    local = ".".join(re.findall("[A-Za-z0-9]+", rest))
    return f"{number}+{local}" if local else number


def go(*args: str) -> str:
    if not shutil.which("go"):
        raise SystemExit("building sumac from its source needs Go; a released wheel does not")
    env = {**os.environ, "CGO_ENABLED": "0"}
    return subprocess.run(["go", *args], cwd=HERE.parent, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


class BuildWithProgram(build_py):  # type: ignore[misc]
    def run(self) -> None:
        package = Path(self.build_lib, "sumac").resolve()
        shutil.rmtree(package, ignore_errors=True)  # an earlier build may be for another platform
        super().run()
        if not (package / "bin").exists():
            program = package / "bin" / ("sumac" + go("env", "GOEXE").strip())
            go("build", "-trimpath", "-ldflags", f"-s -w -X main.version={RELEASE}", "-o", str(program), "./cmd/sumac")


class PlatformWheel(bdist_wheel):  # type: ignore[misc]
    def get_tag(self) -> tuple[str, str, str]:
        target = "/".join(go("env", "GOOS", "GOARCH").split())
        return "py3", "none", PLATFORMS.get(target) or super().get_tag()[2]


class BinaryDistribution(Distribution):  # type: ignore[misc]
    def has_ext_modules(self) -> bool:
        return True


setup(
    version=version(RELEASE),
    distclass=BinaryDistribution,
    cmdclass={"build_py": BuildWithProgram, "bdist_wheel": PlatformWheel},
)
