import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def python(tmp_path):
    """Runs Python in an empty folder, checks its exit status and returns its output."""

    def run(*arguments, status=0, **environment):
        result = subprocess.run(
            [sys.executable, *(textwrap.dedent(str(word)) for word in arguments)],
            cwd=tmp_path,
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run
