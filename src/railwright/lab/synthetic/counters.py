"""Byte counters. They stand in the files of `links`, which are written here if that subject was not asked for."""

from collections.abc import Iterator

from railwright.lab.synthetic import links, traffic
from railwright.lab.synthetic.scene import Output, Scene

FAULTS = traffic.FAULTS


def files(scene: Scene) -> Iterator[Output]:
    if "links" not in scene.subjects:
        yield from links.files(scene)
