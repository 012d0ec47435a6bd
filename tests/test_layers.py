"""Dependencies point one way, as docs/architecture.md says."""

import re

import pytest
from support.programs import ROOT

RIG = ("control/rig/",)
RUNTIME = (*RIG, "control/runtime/")
MAY_INCLUDE = {
    "control/rig/": (),
    "control/runtime/": RIG,
    "control/learning/": RUNTIME,
    "control/codegen/": RUNTIME,
    "proto/": (*RUNTIME, "flyball/v1/"),
    "storage/": RIG,
    "server/": (*RUNTIME, "control/learning/", "storage/", "proto/", "flyball/v1/"),
    "gateway/": (*RUNTIME, "storage/", "proto/", "flyball/v1/"),
    "client/": (*RUNTIME, "control/codegen/", "proto/", "flyball/v1/"),
}
OURS = ("control/", "proto/", "storage/", "server/", "gateway/", "client/", "tests/", "flyball/v1/")


@pytest.mark.parametrize("layer", MAY_INCLUDE)
def test_a_layer_includes_only_what_is_below_it(layer):
    sources = [path for path in (ROOT / layer).rglob("*") if path.suffix in (".h", ".cc")]
    strays = [
        f"{path.relative_to(ROOT)} includes {header}"
        for path in sources
        for header in re.findall(r'#include "(.*)"', path.read_text())
        if header.startswith(OURS) and not header.startswith((layer, *MAY_INCLUDE[layer]))
    ]
    assert sources
    assert strays == []
