"""Small YAML files other than cluster.yaml, such as a model or a list of jobs, with the same located errors."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from railwright.core.errors import InputError, Problem
from railwright.model.spec.document import Document, read_document
from railwright.model.spec.read import located_problems

T = TypeVar("T", bound=BaseModel)


def read_as(path: Path, kind: type[T], needs: str) -> tuple[T, Document]:
    """Read a YAML file as the model `kind`. `needs` is the fix to suggest if the file has no keys."""
    document = read_document(path)
    if not isinstance(document.data, dict):
        raise InputError(Problem("The file holds no `key: value` lines.", needs, file=document.file, line=1))
    try:
        value = kind.model_validate(document.data)
    except ValidationError as error:
        document.problems += located_problems(error.errors(include_url=False), document, kind)
    if document.problems:
        raise InputError(*sorted(document.problems, key=lambda problem: problem.line or 0))
    return value, document
