"""The files for Prometheus and Grafana: a scrape configuration, alert rules, their tests and a dashboard."""

import io
import json
import re
from collections.abc import Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import walk_tree

from railwright.core.errors import refuse_argument
from railwright.core.text import quoted
from railwright.model.design.model import Design
from railwright.operate.monitor.dashboard import dashboard
from railwright.operate.monitor.rule_tests import tests
from railwright.operate.monitor.rules import job_of, rules

RULES = "rules.yaml"
_TARGET = re.compile(r"([A-Za-z0-9_.-]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})")


def files(design: Design, targets: Sequence[str], stale_minutes: int) -> dict[str, str]:
    for target in targets:
        if not (match := _TARGET.fullmatch(target)) or not 0 < int(match[2]) < 65_536:
            raise refuse_argument(
                "target", f"{quoted(target)} is not a host and a port.", "Write it like watcher:9731."
            )
    job = job_of(design)
    # One group, since the rules on findings read what those before them have fired.
    group = {"name": job, "rules": [rule.as_dict() for rule in rules(design, stale_minutes)]}
    scrape = {
        "job_name": job,
        "scrape_interval": "1m",
        "scrape_timeout": "50s",
        "static_configs": [{"targets": list(dict.fromkeys(targets))}],
    }
    return {
        "prometheus.yaml": _yaml(
            "Run Prometheus with this file, or copy both entries into your own.",
            {"rule_files": [RULES], "scrape_configs": [scrape]},
        ),
        RULES: _yaml("Made from `criteria` in cluster.yaml. Change the limits there.", {"groups": [group]}),
        "rules-test.yaml": _yaml(
            "promtool test rules rules-test.yaml", {"rule_files": [RULES], "tests": tests(design, stale_minutes)}
        ),
        "dashboard.json": json.dumps(dashboard(design, stale_minutes), indent=2) + "\n",
    }


def _yaml(comment: str, data: dict[str, Any]) -> str:
    writer, text = YAML(), io.StringIO()
    writer.width = 4096
    walk_tree(data)  # Text of several lines becomes a block.
    writer.dump(data, text)
    return f"# {comment}\n{text.getvalue()}"
