"""The old names of some parsers of values."""

from railwright.model.observations.values import integer as whole
from railwright.model.observations.values import scaled
from railwright.model.observations.values import string as text

__all__ = ["scaled", "text", "whole"]
