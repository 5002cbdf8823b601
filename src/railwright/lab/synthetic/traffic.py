"""The traffic that each link carries, which the ports' byte counters show."""

import polars as pl

from railwright.lab.synthetic.scene import Scene

c = pl.col
FAULTS = {
    "slow-uplink": "An uplink carries half as much as its siblings. It needs two readings.",
    "idle-plane": "A plane carries only the pair tests. WHERE is its number. It needs two readings.",
    "idle-fabric": "The compute fabric carries next to nothing.",
}
_LOAD, _SPREAD, _PAIR_TESTS = 0.4, 0.02, 0.0125


def loads(scene: Scene) -> dict[str, float]:
    """The share of its speed at which each link runs, on average."""
    random, links = scene.random("counters"), scene.site.design.links
    load_of = {link: _LOAD * random.uniform(1 - _SPREAD, 1 + _SPREAD) for link in links["link"]}
    links = links.filter(fabric="compute")
    for fault, where in scene.wanted(*FAULTS):
        if fault == "slow-uplink":
            place = scene.choose(fault, where, links.filter(c("kind") != "node")["link"].to_list())
            affected, share, message = [place], 0.5, f"at {place}"
        elif fault == "idle-plane":
            planes = links["plane"].drop_nulls().unique().sort().cast(pl.String).to_list()
            place = scene.choose(fault, where, planes if len(planes) > 1 else [])
            affected, share, message = (
                links.filter(plane=int(place))["link"].to_list(),
                _PAIR_TESTS / _LOAD,
                f"plane {place}",
            )
        else:
            affected, share, message = links["link"].to_list(), 1e-4, "everywhere"
        load_of |= {link: load_of[link] * share for link in affected}
        scene.plant(fault, affected if fault == "slow-uplink" else [message], message)
    return load_of
