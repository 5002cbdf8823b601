import pytest
from evidences import written
from exploring import HOSTILE
from helpers import write_spec

from railwright import api
from railwright.lab import synthetic
from railwright.web.watch import Watch


@pytest.fixture(scope="session")
def watched(tmp_path_factory):
    """Two racks, with a bad lane on r002-tray03:eth_r1_p0 and a stranger on p1-leaf-001-r1:swp1s0."""
    folder = tmp_path_factory.mktemp("explored")
    (folder / "factory.csv").write_text("Rack,RU,Serial Number,eth_r0_p0 MAC\nr001,12,SN0102,02:00:00:01:02:02\n")
    tenants = [{"name": "red", "racks": [1]}, {"name": "blue", "racks": [2], "trays": "1-6"}]
    spec = write_spec(folder, racks=2, tenants=tenants, inventory={"files": "factory.csv"})
    synthetic.synthesize(api.load(spec), folder / "made", ["links"], ["bad-lane=r002-tray03:eth_r1_p0"], 2, 0)
    lldp = (
        f"LLDP neighbors:\nInterface:    swp1s0, via: LLDP\n    SysName:      {HOSTILE}\n    PortID:       ifname p1\n"
    )
    written(folder / "made/2", {"p1-leaf-001-r1/lldp.txt": lldp})
    return Watch(spec, [folder / "made"])
