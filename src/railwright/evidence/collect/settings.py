"""How devices are reached."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    jump: str | None = None
    ssh_config: Path | None = None
    ca_file: Path | None = None
    parallel: int = 64
    connect_timeout_s: float = 15
    timeout_s: float = 120
