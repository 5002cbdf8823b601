"""The result of a simulation or a comparison."""

import json
from dataclasses import dataclass
from pathlib import Path

from railwright.api.arguments import FilePath
from railwright.api.plots import write_plot
from railwright.api.results import Json, field_values, finding_dicts, has_errors, name_and_revision
from railwright.model.design.model import Design
from railwright.outputs.reports import predictions


@dataclass(frozen=True, kw_only=True)
class Prediction(predictions.Prediction):
    """What a simulation or a comparison predicts.

    Public: `ok`, `figures` (a dict with the keys of the command's JSON), `findings` and `assumptions`.
    """

    design: Design | None
    """None for a comparison of several designs."""

    @property
    def ok(self) -> bool:
        return not has_errors(self.findings)

    def as_dict(self) -> Json:
        about = name_and_revision(self.design) if self.design else {}
        figures = json.loads(json.dumps(self.figures, allow_nan=False))  # Other parsers refuse Infinity.
        remarks = {"findings": finding_dicts(self.findings), "assumptions": list(self.assumptions)}
        return {"ok": self.ok, **about, **figures, **remarks}


def published(prediction: predictions.Prediction, design: Design | None, plot: FilePath | None) -> Prediction:
    """Makes the public result, and draws its chart if that was asked for."""
    if plot is not None:
        write_plot(prediction.chart, Path(plot))
    return Prediction(**field_values(prediction), design=design)
