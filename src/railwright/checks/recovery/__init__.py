"""Recovery access: management ports, BMCs and consoles answer from the operator's side, as the right devices."""

from railwright.checks.check import Check
from railwright.checks.recovery.probes import SETTINGS, stages
from railwright.checks.recovery.verdicts import TABLES, judge

CHECK = Check("recovery", "recovery", TABLES, judge, stages, SETTINGS)
