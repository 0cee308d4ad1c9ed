"""Runs each case of the programs in tests/c_api."""

import subprocess

import pytest


@pytest.mark.parametrize(
    ("name", "folder"), [("c_api_test", "model_folder"), ("c_vision_test", "picture_folder")]
)
def test_every_case_in_c(build_folder, request, name, folder):
    program = build_folder / "bin" / "tests" / name
    cases = subprocess.check_output([program], text=True).split()
    assert cases
    cwd = request.getfixturevalue(folder)
    results = {
        case: subprocess.run([program, case], cwd=cwd, capture_output=True, text=True, timeout=300)
        for case in cases
    }
    assert not {case: (r.returncode, r.stderr) for case, r in results.items() if r.returncode}
