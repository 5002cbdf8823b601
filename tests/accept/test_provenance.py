import json
import shutil
from datetime import date

import polars as pl
import pytest
from evidences import written
from railwright.accept.provenance import of_its_age, without_copies
from scale_out import output

from railwright.accept import tables
from railwright.evidence.reading import read_evidence

PAIR = ("a", "mlx5_0", "b", "mlx5_0")
FILES = {"_cluster/run/out.txt": output(PAIR, 390), "a/note.txt": "words"}
ENDS = pl.DataFrame({"device": ["a", "b"], "peer": ["b", "a"]})


def read(*folders):
    return read_evidence(folders, tables(), lambda name: name in "abc")


@pytest.mark.parametrize(("gbps", "left"), [(390, [0, 1]), (None, [0, 1, 2])])
def test_a_result_counts_once_but_a_failure_may_repeat(tmp_path, gbps, left):
    texts = (output(PAIR, gbps), output(PAIR, 100), output(PAIR, gbps))
    folders = [written(tmp_path / str(n), {"_cluster/run/out.txt": text}) for n, text in enumerate(texts)]
    counted, faults = without_copies(read(*folders), ENDS)
    assert (counted.files["reading"].to_list(), len(faults)) == (left, 3 - len(left))


def of_ports(**said):
    return json.dumps({"TABLE_interface": {"ROW_interface": [{"interface": f"Ethernet1/{n}"} | said for n in (1, 2)]}})


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (of_ports(sfp="present", TABLE_lane={"ROW_lane": {"rx_pwr": 0.53}}), ["a", "a"]),
        (of_ports(sfp="present", TABLE_lane={"ROW_lane": {"rx_pwr": -40}}), ["a", "a", "b"]),
        (of_ports(eth_inbytes=123_456_789), ["a"]),
        (of_ports(eth_inbytes=0), ["a", "a", "b"]),
    ],
    ids=["light", "dark", "busy", "idle"],
)
def test_light_may_repeat_on_its_own_device_and_traffic_nowhere(tmp_path, text, left):
    first, second = written(tmp_path / "1", {"a/out": text}), written(tmp_path / "2", {"a/out": text, "b/out": text})
    assert without_copies(read(first, second), ENDS)[0].files["device"].to_list() == left


@pytest.mark.parametrize(
    ("readings", "left"), [(["ab"], "ab"), (["ac"], "a"), (["abc"], "ab"), (["a", "a"], "a"), (["a", "b"], "a")]
)
def test_one_ports_counts_may_repeat_only_at_the_far_end(tmp_path, readings, left):
    text = json.dumps({"TABLE_interface": {"ROW_interface": {"interface": "Ethernet1/1", "eth_inbytes": 123_456_789}}})
    folders = [written(tmp_path / str(n), {f"{one}/out": text for one in names}) for n, names in enumerate(readings)]
    assert "".join(without_copies(read(*folders), ENDS)[0].files["device"]) == left


@pytest.mark.parametrize(
    ("taken", "rules"),
    [
        ("2027-03-01", []),
        ("2027-02-28", ["old-evidence"]),
        ("2027-04-02", ["future-evidence"]),
        (None, ["undated-evidence"]),
    ],
)
def test_the_age_of_evidence_is_pointed_out(tmp_path, taken, rules):
    assert [one.rule for one in of_its_age(read(written(tmp_path, FILES, taken)), date(2027, 3, 31))] == rules


def test_the_hash_follows_content_names_and_times_but_not_the_place(tmp_path):
    folder = written(tmp_path / "first", FILES, "2027-03-01")
    archive = tmp_path / shutil.make_archive(tmp_path / "packed", "gztar", folder)
    assert read(archive).digest == read(folder).digest
    others = (
        (FILES, "2027-03-02"),
        (FILES | {"a/note.txt": "words "}, "2027-03-01"),
        (FILES | {"b/empty.txt": ""}, "2027-03-01"),
        (FILES | {"a/reading.yaml": "taken: 2027-03-02\n"}, "2027-03-01"),
        ({name.replace("a/", "b/"): text for name, text in FILES.items()}, "2027-03-01"),
    )
    digests = {read(written(tmp_path / str(n), *one)).digest for n, one in enumerate(others)}
    assert len(digests - {read(folder).digest}) == len(others)
