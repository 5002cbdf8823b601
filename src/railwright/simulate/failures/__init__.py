"""Who loses what when something fails: one outage, and every single failure. `random_years` draws years of them."""

from railwright.simulate.failures.impact import Impact, impact
from railwright.simulate.failures.losses import LinkLoss, link_losses
from railwright.simulate.failures.ranking import Ranking, Worst, ranking, worst_failures

__all__ = ["Impact", "LinkLoss", "Ranking", "Worst", "impact", "link_losses", "ranking", "worst_failures"]
