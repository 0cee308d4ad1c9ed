"""The process that holds one engine: `python -m bench.worker MODULE`. See bench.protocol.

It needs only NumPy and the engine, so it can run under another Python than the runner's.
"""

import gc
import importlib
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

from bench.protocol import BenchError, Json, load_tensors, save_tensors
from bench.runners import Job


def _resident_bytes(field: str) -> int:
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return 1024 * int(status.partition(f"{field}:")[2].split()[0])


class Server:
    def __init__(self, module: Any) -> None:
        self._module = module
        self._session: Any = None
        self._feeds: list[Any] = []

    def open(self, request: Json) -> Json:
        self._session = None
        gc.collect()
        self._feeds = [load_tensors(feed) for feed in request["feeds"]]
        names = request["outputs"]
        job = Job(request["model"], request["threads"], request["settings"], self._feeds, names)
        held = _resident_bytes("VmRSS")
        start = time.perf_counter()
        self._session = self._module.Session(job)
        reply: Json = {"load_seconds": time.perf_counter() - start, "seconds": [], "outputs": []}
        for feed in self._feeds:
            seconds = []
            for _ in range(request["repeats"]):
                start = time.perf_counter()
                result = self._session.run(feed)
                seconds.append(time.perf_counter() - start)
            outputs = dict(zip(names, self._session.read(result), strict=True))
            reply["seconds"].append(seconds)
            reply["outputs"].append(save_tensors(outputs, Path(request["folder"])))
        return reply | {"added_bytes": _resident_bytes("VmHWM") - held}

    def time(self, request: Json) -> Json:
        run = self._session.run
        if request["warm_up"]:
            run(self._feeds[-1])
        seconds: list[float] = []
        end = time.perf_counter() + request["seconds"]
        while not seconds or time.perf_counter() < end:
            start = time.perf_counter()
            for feed in self._feeds:
                run(feed)
            seconds.append((time.perf_counter() - start) / len(self._feeds))
        return {"seconds": seconds}

    def peak(self, _request: Json) -> Json:
        macs, bytes_read = self._session.peak()
        return {"macs_per_second": macs, "bytes_per_second": bytes_read}


def main() -> None:
    # Engines print at will, so the replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    gc.disable()
    # OpenVINO imports its converter if it can, and the converter reports usage over the network.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

    def send(reply: Json) -> None:
        print(json.dumps(reply), file=replies, flush=True)

    try:
        module = importlib.import_module(sys.argv[1])
    except ImportError as error:
        send({"error": f"not installed ({error})"})
        return
    send({"version": module.VERSION})
    server = Server(module)
    for line in sys.stdin:
        request = json.loads(line)
        try:
            send(getattr(server, request["do"])(request))
        except BenchError as error:
            send({"error": str(error)})
        except Exception as error:  # whatever an engine throws is its result on this model
            send({"error": f"{type(error).__name__}: {error}"})


if __name__ == "__main__":
    main()
