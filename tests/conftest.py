import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def skip_outside_ci(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or skip_outside_ci(f"needs {name}")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout."""
    if not SHARED.is_dir():
        skip_outside_ci("needs the real data in ../shared")
    return SHARED


@pytest.fixture
def cli(tmp_path):
    """Run the installed command in a scratch folder."""

    def run(*arguments, stdin=None):
        command = [sys.executable, "-m", "sparseshield", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, text=True, check=False)

    return run
