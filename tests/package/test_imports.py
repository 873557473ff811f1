import subprocess
import sys

HEAVY = {"matplotlib", "pandas", "scipy.stats", "sklearn"}


def heavy_modules_after(code):
    command = [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "tuplestat" in loaded
    return HEAVY.intersection(loaded)


def test_importing_both_halves_loads_no_heavy_library():
    assert heavy_modules_after("from tuplestat import mdr, ustat") == set()


def test_nor_do_default_calls_on_arrays():
    code = """
from tuplestat import mdr, simulate, ustat
study = simulate.study(100, 100, 10)
mdr.search(study.X, study.y).confidence_interval()
import numpy as np
ustat.bootstrap(np.random.default_rng(0).normal(size=(300, 2)), "kendall").confidence_interval()
x, y = simulate.ar1(300, columns=2).T
print(ustat.trend_test(x), ustat.change_test(x), ustat.compare(x, y), ustat.two_sample_test(x, y))
"""
    assert heavy_modules_after(code) == set()
