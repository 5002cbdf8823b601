"""Foundational services: DNS, time and boot from each planned server, and the BGP sessions that they rest on."""

from railwright.checks.check import Check
from railwright.checks.probes import SETTINGS
from railwright.checks.services.probes import stages
from railwright.checks.services.verdicts import TABLES, judge

CHECK = Check("services", "services", TABLES, judge, stages, SETTINGS)
