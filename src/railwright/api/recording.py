"""Old names, until their users have moved."""

from railwright.api.history_intake import add as add
