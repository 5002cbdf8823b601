"""Old names, until their users have moved."""

from railwright.api.verification import run_check

judged = run_check
