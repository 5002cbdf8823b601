"""Unit tests of the rules, for `promtool test rules`. Each limit is tried at its value, and just beyond it."""

from collections.abc import Mapping
from typing import Any

from railwright.model.design.model import Design
from railwright.operate.monitor.metrics import PREFIX, criteria_hash
from railwright.operate.monitor.rules import PATIENCE_MINUTES, job_of

Labels = Mapping[str, str]
Sample = tuple[str, Labels, float]
_PORT = {"device": "leaf", "port": "swp1", "place": "n01 U40 cage 1", "cable": "C1", "link": "L1"}
_PLACE = "leaf:swp1, n01 U40 cage 1, cable C1"
_FIX = "Clean it; {{ this }} stays text."
_LOG, _TIMER = "The exporter's log says why.", "Check the timer that runs `collect`, and its collect.log."
_MINUTES = PATIENCE_MINUTES + 1


def tests(design: Design, stale_minutes: int) -> list[dict[str, Any]]:
    limits, target = design.spec.criteria.links, {"job": job_of(design), "instance": "exporter"}

    def case(alert: str, severity: str, fires: Sample, *others: Sample, **notes: str) -> dict[str, Any]:
        """Of all these samples, only the first may fire."""
        given = [
            {"series": _series(metric, {**target, **labels}), "values": f"{value!r}+0x{_MINUTES}"}
            for metric, labels, value in (fires, *others)
        ]
        expected = {"exp_labels": {**target, **fires[1], "severity": severity}, "exp_annotations": notes}
        check = {"eval_time": f"{_MINUTES}m", "alertname": f"Railwright{alert}", "exp_alerts": [expected]}
        return {"name": alert, "interval": "1m", "input_series": given, "alert_rule_test": [check]}

    def on_link(alert: str, severity: str, metric: str, bad: float, *good: float, summary: str) -> dict[str, Any]:
        port = _PORT | ({"lane": "2"} if metric.startswith("lane") else {})
        others: list[Sample] = [(metric, port | {"port": f"other{n}"}, value) for n, value in enumerate(good)]
        if metric == "port_fec_highest_bin":
            others += [
                ("port_fec_correctable_symbols", labels, 15) for labels in (port, *(sample[1] for sample in others))
            ]
        if metric == "port_flaps":
            others += [(name, port | {"port": "repaired"}, bad) for name in (metric, "port_repair_flaps")]
        others.append(("link_repair_info", {"link": "L1", "fix": _FIX}, 1))
        return case(alert, severity, (metric, port, bad), *others, summary=summary, place=_PLACE, repair=_FIX)

    def on_finding(alert: str, severity: str, finding_severity: str, *others: Sample) -> dict[str, Any]:
        finding = _PORT | {"subject": "links", "rule": "link-unhealthy", "finding": "F1", "severity": finding_severity}
        return case(
            alert,
            severity,
            ("finding_gpus_affected", finding, 0),
            ("finding_gpus_affected", finding | {"finding": "F2", "severity": "info"}, 0),
            ("finding_info", {"finding": "F1", "message": "It is dark.", "fix": _FIX}, 1),
            *others,
            summary="It is dark.",
            place=_PLACE,
            repair=_FIX,
        )

    def on_subject(alert: str, severity: str, metric: str, bad: float, good: float, **notes: str) -> dict[str, Any]:
        return case(alert, severity, (metric, {"subject": "links"}, bad), (metric, {"subject": "hosts"}, good), **notes)

    ber, top, lane = "lane_bit_error_ratio", "port_fec_highest_bin", "Lane 2 has a pre-FEC BER of {:.1e}, above {:g}."
    sick, watch, fail = limits.ber_fail * 1.01, limits.ber_watch, limits.ber_fail
    lost, flaps, paused = limits.uncorrected, limits.flaps, float(limits.paused) / 100
    bins, since = "Codewords reach FEC bin {}.", "since the previous reading"
    other_link = {"link": "L2", "port": "swp2"}
    cases = [
        on_link("LinkDown", "critical", "port_up", 0, 1, summary="The link is down."),
        on_link("LaneSick", "critical", ber, sick, fail, summary=lane.format(sick, fail)),
        on_link("FecTail", "critical", top, limits.bin_fail, limits.bin_fail - 1, summary=bins.format(limits.bin_fail)),
        on_link(
            "UncorrectedCodewords",
            "critical",
            "port_uncorrected_codewords",
            lost + 1,
            lost,
            summary=f"Errors that FEC did not correct {since}: {lost + 1}.",
        ),
        on_link(
            "LinkFlapping",
            "critical",
            "port_flaps",
            flaps + 1,
            flaps,
            summary=f"Times that the link went down {since}: {flaps + 1}.",
        ),
        on_link(
            "PortPaused",
            "warning",
            "port_paused_ratio",
            paused + 0.001,
            paused,
            summary=f"RoCE was paused for {(paused + 0.001) * 100:.4g}% of the time.",
        ),
        on_finding(
            "Fault",
            "critical",
            "error",
            ("finding_gpus_affected", other_link | {"rule": "link-unhealthy", "finding": "F3", "severity": "error"}, 1),
            (ber, other_link, sick),
        ),
        on_finding("Warning", "warning", "warning"),
        on_finding("Unknown", "warning", "unknown"),
        on_subject(
            "EvidenceStale",
            "critical",
            "evidence_age_seconds",
            stale_minutes * 60 + 1,
            stale_minutes * 60,
            summary=f"The latest evidence of links is {_duration(stale_minutes)} 1s old.",
            repair=_TIMER,
        ),
        on_subject(
            "EvidenceMissing",
            "critical",
            "evidence_readings",
            0,
            1,
            summary="There is no evidence of links.",
            repair=f"{_TIMER} If it is not to be watched, leave it out with `--only`.",
        ),
        on_subject(
            "JudgementFailed",
            "warning",
            "judgement_failed",
            1,
            0,
            summary="The latest readings of links could not be judged, so an earlier result is served.",
            repair=_LOG,
        ),
        case(
            "DeviceSilent",
            "warning",
            ("device_missed_outputs", {"subject": "links", "device": "leaf", "place": "n01 U40"}, 1),
            summary="The latest reading lacks some links output that leaf gave before.",
            place="leaf, n01 U40",
            repair="Look for it in that reading's collect.log. Check its power, its management link and its login.",
        ),
        case(
            "ReadingUnusable",
            "warning",
            ("folder_readings", {"state": "unusable"}, 1),
            ("folder_readings", {"state": "unfinished"}, 1),
            ("folder_readable", {}, 1),
            summary="A reading, or the folder of readings, cannot be used.",
            repair=_LOG,
        ),
        case(
            "ExporterDown",
            "critical",
            ("up", {}, 0),
            ("up", {"instance": "another"}, 1),
            summary="Prometheus gets nothing from exporter.",
            repair="Check that `railwright monitor serve` runs, and that the scrape configuration names it.",
        ),
        case(
            "CriteriaDiffer",
            "warning",
            ("design_info", {"criteria": "others"}, 1),
            ("design_info", {"criteria": criteria_hash(design)}, 1),
            summary="These rules and the exporter have different criteria.",
            repair="Run `railwright monitor files` again, or restart the exporter, so that both have today's design.",
        ),
    ]
    # Criteria may leave no room for a warning.
    if watch < fail:
        cases.append(on_link("LaneWatch", "warning", ber, fail, watch, sick, summary=lane.format(fail, watch)))
    if (low := limits.bin_watch) < limits.bin_fail:
        cases.append(on_link("FecTailWatch", "warning", top, low, low - 1, limits.bin_fail, summary=bins.format(low)))
    return cases


def _series(metric: str, labels: Labels) -> str:
    """A series in promtool's notation. `up` is Prometheus' own metric, and has no prefix."""
    name = metric if metric == "up" else PREFIX + metric
    return name + "{" + ", ".join(f'{key}="{text}"' for key, text in labels.items()) + "}"


def _duration(minutes: int) -> str:
    """A duration as Prometheus' `humanizeDuration` prints it, up to the seconds."""
    days, hours = minutes // 1440, minutes // 60 % 24
    if days:
        return f"{days}d {hours}h {minutes % 60}m"
    return f"{hours}h {minutes % 60}m" if hours else f"{minutes}m"
