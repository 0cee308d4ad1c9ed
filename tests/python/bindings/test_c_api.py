"""Runs each case of tests/c_api/c_api_test.c."""

import subprocess


def test_every_case_in_c(build_folder, model_folder):
    program = build_folder / "bin" / "tests" / "c_api_test"
    cases = subprocess.check_output([program], text=True).split()
    assert cases
    results = {
        case: subprocess.run(
            [program, case], cwd=model_folder, capture_output=True, text=True, timeout=300
        )
        for case in cases
    }
    assert not {case: (r.returncode, r.stderr) for case, r in results.items() if r.returncode}
