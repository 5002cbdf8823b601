"""Old names, until their users have moved."""

from railwright.cli.terminal.verdicts import harm

_cost = harm
