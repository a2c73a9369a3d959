import os
import subprocess

from program import ROOT


def test_a_source_install_names_exactly_what_is_missing(tmp_path):
    query = tmp_path / "dpkg-query"
    query.write_text(
        '#!/bin/sh\ncase "$4" in libhwy-dev | libtbb-dev) exit 1 ;; esac\necho installed\n'
    )
    query.chmod(0o755)
    result = subprocess.run(
        ["cmake", "-P", ROOT / "python/check_packages.cmake"],
        env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode != 0
    assert "sudo apt-get install libhwy-dev libtbb-dev\n" in result.stderr
