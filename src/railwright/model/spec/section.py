"""What every section of cluster.yaml is made of."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

Count = Annotated[int, Field(ge=1, le=100_000)]
RESERVED_ASNS = (23_456, 65_535)
Asn = Annotated[int, Field(ge=1, le=4_294_967_294)]
CountOrNone = Annotated[int, Field(ge=0, le=100_000)]


def key(default: Any, description: str) -> Any:
    """Defaults are written as a user would write them, and read by the same code."""
    return Field(default, description=description, validate_default=True)


class Section(BaseModel):
    # Deferred, so that a section's validator is built once, within the spec's.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, data: Any) -> Any:
        """A section whose keys are all commented out is ordinary. Any other key needs its value."""
        return {} if data is None else data
