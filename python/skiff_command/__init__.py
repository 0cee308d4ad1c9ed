"""Starts the `skiff` program, which lies in the package `skiff` with the libraries that it needs.

This is a package of its own because importing that one takes ten times as long as the program
needs to start.
"""

import os
import signal
import sys


def main() -> int:
    package = os.path.join(os.path.dirname(os.path.dirname(__file__)), "skiff")
    os.environ.setdefault("SKIFF_PYTHON", sys.executable)  # which has the hub's client
    if sys.platform == "win32":  # where a process cannot be replaced
        import subprocess

        signal.signal(signal.SIGINT, lambda *_: None)  # the program gets Ctrl-C too
        return subprocess.call([os.path.join(package, "skiff.exe"), *sys.argv[1:]])
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    folder = os.path.join(package, "bin")
    if not os.path.exists("/proc/self/exe"):  # by which the loader finds the program's libraries
        os.environ["LD_ORIGIN_PATH"] = folder
    os.execv(os.path.join(folder, "skiff"), sys.argv)
