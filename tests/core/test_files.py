from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from railwright.core.errors import InputError
from railwright.core.files import decode, decoded

SHORT_TEXTS = ("a", "é", "30 °C", "½¼", "“x” – y", "50.000,00 €", '<?xml version="1.0" encoding="koi8-r"?>é')


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", SHORT_TEXTS)
def test_short_files_are_not_guessed_at(text, encoding):
    assert decoded(text.encode(encoding), Path("file")) == text


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff"), min_size=1))
def test_any_text_in_a_unicode_encoding(text):
    for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
        assert decode(f"\ufeff{text}".encode(encoding)).text == text
    assert decode(text.encode()).text == text


def test_a_stray_byte_leaves_the_rest_of_device_output_readable():
    assert decode(b"raw-ber \x81 1E-12").text.split()[::2] == ["raw-ber", "1E-12"]


@pytest.mark.parametrize(
    "raw", ["ポート、番号".encode("shift-jis"), b"\x7fELF\x02\x01\0\0", "racks".encode("utf-16-le")]
)
def test_other_files_from_users_are_refused(raw):
    with pytest.raises(InputError, match="not a text file in a known encoding"):
        decoded(raw, Path("file"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_empty_file_is_empty_and_logs_nothing(encoding, caplog):
    assert (decode("".encode(encoding)).text, caplog.records) == ("", [])
