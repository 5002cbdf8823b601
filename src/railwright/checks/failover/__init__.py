"""Failure: timed drills, one of each kind that the design has, against what the simulator and the timers predict."""

from railwright.checks.failover.judging import judge
from railwright.checks.failover.runs import TABLES
from railwright.checks.failover.scripts import SETTINGS, stages

__all__ = ["SETTINGS", "TABLES", "judge", "stages"]
