"""The runner's end of a worker process, which is stopped whenever it is not being asked something.

No engine's pool can so spin beside the one being timed, and an engine's crash ends only its worker.
"""

import json
import os
import select
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from bench.protocol import BenchError, Json

_PATIENCE_SECONDS = 600


def cores() -> int:
    return len(os.sched_getaffinity(0))


def _inherited() -> dict[str, str]:
    """Our environment, in which any interpreter finds this package."""
    paths = [str(Path(__file__).parent.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths), "OPENBLAS_NUM_THREADS": "1"}


def run_tool(tool: str, command: Sequence[str | Path], product: Path) -> None:
    """Runs a program in the folder of the file that it is to write."""
    try:
        done = subprocess.run(
            command,
            cwd=product.parent,
            env=_inherited(),
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise BenchError(f"cannot start {command[0]}: {error.strerror}") from error
    if done.returncode != 0 or not product.exists():
        last_words = (done.stdout + done.stderr).strip().rpartition("\n")[2]
        raise BenchError(f"{tool} failed with status {done.returncode}: {last_words}")


class Process:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            # In a group of its own, a stopped worker is hung up on if the runner is killed.
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env={**_inherited(), **environment},
                process_group=0,
            )
        except OSError as error:
            self._log.close()
            raise BenchError(f"cannot start {command[0]}: {error.strerror}") from error
        try:
            self.greeting = self._receive()
        except BaseException:
            self.close()
            raise

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def ask(self, request: Json) -> Json:
        assert self._child.stdin
        if not self.alive:
            raise BenchError(self._cause_of_death())
        self._child.send_signal(signal.SIGCONT)
        self._child.stdin.write(json.dumps(request).encode() + b"\n")
        self._child.stdin.flush()
        return self._receive()

    def close(self) -> None:
        with self._child, self._log:
            self._child.kill()

    def _receive(self) -> Json:
        assert self._child.stdout
        if not select.select([self._child.stdout], [], [], _PATIENCE_SECONDS)[0]:
            self._child.kill()
            self._child.wait()
            raise BenchError(f"no answer in {_PATIENCE_SECONDS} s")
        line = self._child.stdout.readline()
        if not line:
            raise BenchError(self._cause_of_death())
        self._child.send_signal(signal.SIGSTOP)
        reply: Json = json.loads(line)
        if "error" in reply:
            raise BenchError(" ".join(reply["error"].split()))
        return reply

    def _cause_of_death(self) -> str:
        status = self._child.wait()
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"{signal.strsignal(-status) if status < 0 else f'exit {status}'}: {last_words}"
