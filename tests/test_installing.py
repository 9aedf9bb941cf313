"""It runs wherever it is installed."""

import os
import subprocess
import sys

SCRIPT = """
from tissue.engine import compiling, kernel

def twice(x):
    return 2 * x

def rest(block):
    pass

assert compiling.cached()(twice)(4) == 8
assert kernel.Kernel(rest, cache_as="rest").address
"""


def test_code_is_compiled_where_no_folder_can_keep_it(tmp_path):
    (tmp_path / "file").touch()  # not even root can make a folder in it
    nowhere = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(tmp_path / "file/cache"),
    }
    ended = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=os.environ | nowhere, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr
    assert ended.stderr.count("set NUMBA_CACHE_DIR") == 1
