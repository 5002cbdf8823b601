import pytest
from surface import PINNED, is_promised, surface


@pytest.fixture(scope="module")
def now(tmp_path_factory):
    return set(surface(tmp_path_factory.mktemp("surface")))


def test_what_a_release_offered_is_still_there(now):
    gone = sorted(set(PINNED.read_text().splitlines()) - now)
    assert not gone, "\n".join(["Programs rely on these:", *gone])


def test_nothing_is_offered_by_accident(now):
    new = sorted(set(filter(is_promised, now)) - set(PINNED.read_text().splitlines()))
    assert not new, "\n".join(["These would be offered for good. If that is meant, run tests/surface.py.", *new])


def test_no_key_changes_its_type_with_the_data(now):
    assert sorted(line for line in now if line.startswith("json ") and "|" in line) == []
