import gc

from evidences import written
from helpers import planned

from railwright import api
from railwright.evidence.reading import Evidence


def test_the_evidence_is_freed_once_it_is_judged(tmp_path):
    folder = written(tmp_path, {"r001-tray01/kernel-counters.txt": "/sys/class/net/eth0/carrier_changes:2\n"})
    assert api.accept(planned(racks=1), folder).readings[0][2] == 1
    gc.collect()
    alive = (one for one in gc.get_objects() if type(one) is Evidence)
    assert folder not in [reading.folder for one in alive for reading in one.readings]
