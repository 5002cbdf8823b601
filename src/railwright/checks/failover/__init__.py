"""Failure: timed drills, one of each kind that the design has, against what the simulator and the timers predict."""

from railwright.checks.check import Check
from railwright.checks.failover.judging import judge
from railwright.checks.failover.runs import TABLES
from railwright.checks.failover.scripts import SETTINGS, stages

CHECK = Check("drills", "failure", TABLES, judge, stages, SETTINGS, reads_failover_tests=True)
