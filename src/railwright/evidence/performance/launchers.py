"""Job launchers put a label before each line that a test prints."""

import re

_LABEL = re.compile(r"\[\d{1,9},\d{1,9}\]<std(?:out|err)>:| {0,6}\d{1,6}: |\d{4}-\d\d-\d\dT[\d:.]{8,18}Z ")


def unlabeled(line: str) -> str:
    """A line without the label of mpirun, srun or kubectl, and with single spaces."""
    label = _LABEL.match(line)
    return " ".join((line[label.end() :] if label else line).split())
