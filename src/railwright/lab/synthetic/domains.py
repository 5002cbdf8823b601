"""nccl-tests within each NVLink domain."""

from collections.abc import Iterator

from railwright.checks.domains import planned
from railwright.checks.job_zones import zones
from railwright.checks.nccl.layout import layout_of
from railwright.lab.synthetic.nccl_runs import Harm, Writer
from railwright.lab.synthetic.scene import Output, Scene

FAULTS = {
    "slow-domain": "Collectives within one NVLink domain reach 70% of their rate.",
    "wrong-values": "Collectives within one NVLink domain give wrong values.",
}
_START_S = -86_400
"""Well before the other tests, so that none overlap."""


def files(scene: Scene) -> Iterator[Output]:
    layout, harms = layout_of(scene.site), dict[str, Harm]()
    places = [] if layout.problem else list(dict.fromkeys(map(layout.place_of, layout.nodes)))
    for fault, where in scene.wanted(*FAULTS):
        place = scene.choose(fault, where, places)
        harms[place] = Harm(left=0.7) if fault == "slow-domain" else Harm(wrong=64)
        scene.plant(fault, [place], f"in {place}")
    writer = Writer(scene, layout, _START_S, lambda run: harms.get(layout.place_of(run.nodes[0]), Harm()))
    for zone in [] if layout.problem else zones(scene.site.design):
        for test_round in planned(layout, zone):
            yield from writer.at_once([test_round])
