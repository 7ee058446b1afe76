import subprocess
import sys

import pytest

MODULES = {
    "constants": "import numpy as np\nONE = 1\nTABLE = np.array([10])\n",
    "codes": "HUNDRED = 100\n",
    "callee": "from sparseshield.jit import helper\n@helper\ndef more():\n    return 1000\n",
    "kernels": (
        "from sparseshield.jit import kernel\n"
        "from toy import codes\n"
        "from toy.callee import more\n"
        "from toy.constants import ONE, TABLE\n"
        "@kernel\ndef total():\n    return ONE + TABLE[0] + codes.HUNDRED + more()\n"
    ),
}


@pytest.fixture
def toy(tmp_path):
    (folder := tmp_path / "toy").mkdir()
    for name, source in MODULES.items():
        (folder / f"{name}.py").write_text(source)
    return folder


def total_and_cache_hits(toy):
    code = "from toy.kernels import total; print(total(), len(total.stats.cache_hits))"
    return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=toy.parent, text=True).split()


def test_cached_code_is_used_until_anything_that_went_into_it_changes(toy):
    assert total_and_cache_hits(toy) == ["1111", "0"]
    assert total_and_cache_hits(toy) == ["1111", "1"]
    for name, old, new, total in [
        ("constants", "= 1", "= 2", "1112"),
        ("constants", "[10]", "[20]", "1122"),
        ("codes", "100", "200", "1222"),
        ("callee", "1000", "2000", "2222"),
    ]:
        path = toy / f"{name}.py"
        path.write_text(path.read_text().replace(old, new))
        assert total_and_cache_hits(toy) == [total, "0"]
