"""The base class and field types that all sections of cluster.yaml share."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

Count = Annotated[int, Field(ge=1, le=100_000)]
RESERVED_ASNS = (23_456, 65_535)
Asn = Annotated[int, Field(ge=1, le=4_294_967_294)]
CountOrNone = Annotated[int, Field(ge=0, le=100_000)]


def key(default: Any, description: str) -> Any:
    """Declare an optional key. Its default is written as a user would write it, and is parsed the same way."""
    return Field(default, description=description, validate_default=True)


class Section(BaseModel):
    # Defer the build, so that a section's validator is built only once, as part of the spec's.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, data: Any) -> Any:
        """Treat a section whose keys are all commented out as empty. Any other key still needs a value."""
        return {} if data is None else data
