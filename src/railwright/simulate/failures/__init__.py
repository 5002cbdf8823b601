"""The impact of failures: of one outage, and of every single failure. `random_years` simulates years of them."""

from railwright.simulate.failures.impact import Impact, impact
from railwright.simulate.failures.losses import LinkLoss, link_losses
from railwright.simulate.failures.ranking import Ranking, Worst, ranking, worst_failures

__all__ = ["Impact", "LinkLoss", "Ranking", "Worst", "impact", "link_losses", "ranking", "worst_failures"]
