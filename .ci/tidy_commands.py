"""Prints the build's compile commands as clang-tidy needs them: one per source, without g++'s own flags."""

import json
import re
import sys
from pathlib import Path

commands = []
for entry in json.loads(Path(sys.argv[1]).read_text()):
    command = re.sub(r" -W(error|invalid-pch)| -include \S*cmake_pch\.hxx", "", entry["command"])
    unit = entry["file"]
    sources = re.findall(r'#include "(.*)"', Path(unit).read_text()) if "/Unity/" in unit else [unit]
    commands += [entry | {"file": source, "command": command.replace(unit, source)} for source in sources]
json.dump(commands, sys.stdout)
