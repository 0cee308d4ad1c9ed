"""with_hub.py FOLDER COMMAND...: runs the command while a hub on the loopback interface serves the
folder's files as hf://owner/name. It fails unless the command succeeds and downloads some."""

import os
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
from loopback_hub import Hub

with Hub() as hub:
    hub.publish({path.name: path.read_bytes() for path in Path(sys.argv[1]).iterdir()})
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": hub.url, "HF_HOME": os.environ["HF_HOME"], "DO_NOT_TRACK": "1"}
    # The command names each of a model's files, which may be hundreds.
    result = subprocess.run(sys.argv[2:], env=environment, stderr=subprocess.PIPE)
    if result.returncode:
        sys.exit(result.stderr.decode(errors="replace"))
    if not hub.downloaded():
        sys.exit("the command downloaded nothing")
