"""Print an installed environment as name=version=build, with no download address."""

import json
import sys
from pathlib import Path

print("# Written by `make pins` from environment.yaml.")
print("name: hivcohort\nchannels:\n  - conda-forge\n  - nodefaults\ndependencies:")
for path in sorted(Path(sys.argv[1], "conda-meta").glob("*.json")):
    print("  - {name}={version}={build}".format(**json.loads(path.read_text())))
