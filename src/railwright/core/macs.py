"""MAC addresses in any spelling."""

import re

_OCTETS = re.compile(r"[0-9a-f]{1,2}([:\-. ])[0-9a-f]{1,2}(?:\1[0-9a-f]{1,2}){4}")


def normal_mac(text: str) -> str | None:
    """A MAC address as `aa:bb:cc:dd:ee:ff`. None for any other text, and for all zeros or all ones."""
    text = text.strip().lower().removeprefix("0x")
    if match := _OCTETS.fullmatch(text):
        text = "".join(octet.zfill(2) for octet in text.split(match[1]))
    digits = re.sub(r"[:\-. ]", "", text)
    if not re.fullmatch(r"[0-9a-f]{12}", digits) or digits in ("0" * 12, "f" * 12):
        return None
    return ":".join(digits[start : start + 2] for start in range(0, 12, 2))
