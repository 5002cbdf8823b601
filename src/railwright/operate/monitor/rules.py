"""Alert rules from the design's criteria.

A rule on a figure fires only where `verify` has the same finding. Whatever else `verify` finds fires a rule on
findings, so that nothing falls between the two. No text of a user's or a device's stands in a template: it comes from
labels, which Prometheus does not expand again.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

from railwright.core.text import label
from railwright.model.design.model import Design
from railwright.operate.monitor.metrics import PREFIX, criteria_hash

PATIENCE_MINUTES = 5
"""How long an alert waits, to ride out a restart. A reading spans an interval, so rules on readings do not wait."""
PLACE = "{{ $labels.device }}{{ with $labels.port }}:{{ . }}{{ end }}{{ with $labels.place }}, {{ . }}{{ end }}"
PLACE += "{{ with $labels.cable }}, cable {{ . }}{{ end }}"
_UNUSABLE = 'state="unusable"'
_ANY_REPAIR = "Run `railwright verify links` on the latest readings, which names the part to clean or swap."


@dataclass(frozen=True)
class Rule:
    name: str
    severity: str
    expression: str
    summary: str
    repair: str
    place: str | None = None
    patient: bool = False

    def as_dict(self) -> dict[str, Any]:
        notes = {"summary": self.summary, "place": self.place, "repair": self.repair}
        return {
            "alert": self.name,
            "expr": self.expression,
            **({"for": f"{PATIENCE_MINUTES}m"} if self.patient else {}),
            "labels": {"severity": self.severity},
            "annotations": {key: text for key, text in notes.items() if text},
        }


def job_of(design: Design) -> str:
    """The Prometheus job's name. Each cluster has its own job, since each has its own criteria."""
    return f"railwright-{label(design.name)}".rstrip("-")


def rules(design: Design, stale_minutes: int) -> list[Rule]:
    job, limits = job_of(design), design.spec.criteria.links

    selected = partial(selector, job)

    def looked_up(metric: str, key: str, what: str, otherwise: str) -> str:
        # A message changes with each reading. As a label of the alert, it would make a new alert each time.
        query = f'printf "{PREFIX}{metric}{{job=%q,instance=%q,{key}=%q}}" $labels.job $labels.instance $labels.{key}'
        return (
            f'{{{{ with {query} | query }}}}{{{{ . | first | label "{what}" }}}}{{{{ else }}}}{otherwise}{{{{ end }}}}'
        )

    def on_link(name: str, severity: str, expression: str, summary: str) -> Rule:
        return Rule(
            name, severity, expression, summary, looked_up("link_repair_info", "link", "fix", _ANY_REPAIR), PLACE
        )

    ber, top, paused = selected("lane_bit_error_ratio"), selected("port_fec_highest_bin"), float(limits.paused) / 100
    watch, fail = (
        f"ceil({selected('port_fec_correctable_symbols')} * {n} / 15)" for n in (limits.bin_watch, limits.bin_fail)
    )
    of_lane = 'Lane {{ $labels.lane }} has a pre-FEC BER of {{ printf "%.1e" $value }}, above '
    number = '{{ printf "%.0f" $value }}'
    figures = [
        on_link("RailwrightLinkDown", "critical", f"{selected('port_up')} == 0", "The link is down."),
        on_link("RailwrightLaneSick", "critical", f"{ber} > {limits.ber_fail!r}", f"{of_lane}{limits.ber_fail:g}."),
        on_link(
            "RailwrightLaneWatch",
            "warning",
            f"{ber} > {limits.ber_watch!r} <= {limits.ber_fail!r}",
            f"{of_lane}{limits.ber_watch:g}.",
        ),
        on_link("RailwrightFecTail", "critical", f"{top} >= {fail}", f"Codewords reach FEC bin {number}."),
        on_link(
            "RailwrightFecTailWatch", "warning", f"{top} >= {watch} < {fail}", f"Codewords reach FEC bin {number}."
        ),
        on_link(
            "RailwrightUncorrectedCodewords",
            "critical",
            f"{selected('port_uncorrected_codewords')} > {limits.uncorrected}",
            f"Errors that FEC did not correct since the previous reading: {number}.",
        ),
        on_link(
            "RailwrightLinkFlapping",
            "critical",
            f"{selected('port_flaps')} > {limits.flaps} unless {selected('port_repair_flaps')}",
            f"Times that the link went down since the previous reading: {number}.",
        ),
        on_link(
            "RailwrightPortPaused",
            "warning",
            f"{selected('port_paused_ratio')} > {paused!r}",
            "RoCE was paused for {{ $value | humanizePercentage }} of the time.",
        ),
    ]

    def on_findings(name: str, severity: str, finding_severity: str) -> Rule:
        """A finding stays quiet where a rule on figures reports the same kind of fault on its link."""
        expression = selected("finding_gpus_affected", f'severity="{finding_severity}"')
        is_unknown = finding_severity == "unknown"
        for of_pauses in () if is_unknown else (False, True):
            alerts = [
                rule.name for rule in figures if rule.severity == severity and ("Paused" in rule.name) == of_pauses
            ]
            kinds = "roce-paused" if of_pauses else "link-down|link-unhealthy|link-watch|shared-part"
            if alerts:
                firing = f'ALERTS{{job="{job}", alertname=~"{"|".join(alerts)}"}}'
                same_kind = selected("finding_gpus_affected", f'rule=~"{kinds}"')
                expression += f"\nunless ({same_kind}\n  and on (instance, link) {firing})"
        message = looked_up("finding_info", "finding", "message", "{{ $labels.rule }}")
        fix = looked_up("finding_info", "finding", "fix", "Run `railwright verify {{ $labels.subject }}`.")
        return Rule(name, severity, expression, message, fix, PLACE, patient=is_unknown)

    findings = [
        on_findings("RailwrightFault", "critical", "error"),
        on_findings("RailwrightWarning", "warning", "warning"),
        on_findings("RailwrightUnknown", "warning", "unknown"),
    ]
    timer, log = "Check the timer that runs `collect`, and its collect.log.", "The exporter's log says why."
    silence = [
        Rule(
            "RailwrightEvidenceStale",
            "critical",
            f"{selected('evidence_age_seconds')} > {stale_minutes * 60}",
            "The latest evidence of {{ $labels.subject }} is {{ $value | humanizeDuration }} old.",
            timer,
        ),
        Rule(
            "RailwrightEvidenceMissing",
            "critical",
            f"{selected('evidence_readings')} == 0",
            "There is no evidence of {{ $labels.subject }}.",
            f"{timer} If it is not to be watched, leave it out with `--only`.",
            patient=True,
        ),
        Rule(
            "RailwrightDeviceSilent",
            "warning",
            f"{selected('device_missed_outputs')} > 0",
            "The latest reading lacks some {{ $labels.subject }} output that {{ $labels.device }} gave before.",
            "Look for it in that reading's collect.log. Check its power, its management link and its login.",
            PLACE,
        ),
        Rule(
            "RailwrightJudgementFailed",
            "warning",
            f"{selected('judgement_failed')} == 1",
            "The latest readings of {{ $labels.subject }} could not be judged, so an earlier result is served.",
            log,
        ),
        Rule(
            "RailwrightReadingUnusable",
            "warning",
            f"{selected('folder_readings', _UNUSABLE)} > 0 or {selected('folder_readable')} == 0",
            "A reading, or the folder of readings, cannot be used.",
            log,
            patient=True,
        ),
        Rule(
            "RailwrightExporterDown",
            "critical",
            f'up{{job="{job}"}} == 0 or absent(up{{job="{job}"}})',
            "Prometheus gets nothing from {{ or $labels.instance $labels.job }}.",
            "Check that `railwright monitor serve` runs, and that the scrape configuration names it.",
            patient=True,
        ),
        Rule(
            "RailwrightCriteriaDiffer",
            "warning",
            selected("design_info", f'criteria!="{criteria_hash(design)}"'),
            "These rules and the exporter have different criteria.",
            "Run `railwright monitor files` again, or restart the exporter, so that both have today's design.",
            patient=True,
        ),
    ]
    return [*figures, *findings, *silence]


def selector(job: str, metric: str, *more: str) -> str:
    return PREFIX + metric + "{" + ", ".join((f'job="{job}"', *more)) + "}"
