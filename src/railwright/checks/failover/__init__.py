"""Failover tests: one timed test for each kind of part in the design, against what the simulator and timers predict."""

from railwright.checks.check import Check
from railwright.checks.failover.runs import TABLES
from railwright.checks.failover.scripts import SETTINGS, stages
from railwright.checks.failover.verdicts import judge

CHECK = Check("drills", "failure", TABLES, judge, stages, SETTINGS, reads_failover_tests=True)
