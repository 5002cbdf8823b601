import itertools
from xml.etree import ElementTree

import pytest
from helpers import planned

from railwright.outputs.drawings.fabrics import fabric_drawings

SVG = "{http://www.w3.org/2000/svg}"


@pytest.mark.parametrize(
    "keys",
    [
        {"racks": 1, "compute": {"rails_per_leaf": 4}},
        {"racks": 8, "oob": {"uplinks": "converged"}, "converged": {"leaves": 7}},
        {"racks": 140},
        {"platform": "dgx-b300", "architecture": "superpod-ethernet", "nodes": 128},
        {"platform": "hgx-b300", "nodes": 32},
        {"platform": "gb200-nvl72", "architecture": "superpod-infiniband", "racks": 32},
    ],
    ids=str,
)
def test_legible_at_any_size(keys):
    design = planned(**keys)
    for drawing in fabric_drawings(design).values():
        root = ElementTree.fromstring(drawing)
        assert min(float(text.get("font-size")) for text in root.iter(f"{SVG}text")) >= 8.5
        boxes = sorted(
            tuple(float(box.get(n)) for n in ("y", "x", "width")) for box in root.iter(f"{SVG}rect") if box.get("x")
        )
        assert all(a[0] != b[0] or a[1] + a[2] < b[1] for a, b in itertools.pairwise(boxes))
        assert max(x + width for _, x, width in boxes) <= float(root.get("width"))
        assert design.revision in drawing


def test_every_line_is_a_link():
    root = ElementTree.fromstring(fabric_drawings(planned(racks=8))["compute"])
    links = [path for path in root.iter(f"{SVG}path") if "L" in path.get("d")]
    assert len(links) == 8 * 4 + 16 * 6
