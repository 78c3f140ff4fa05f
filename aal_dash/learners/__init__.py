"""The learners. Importing this package loads torch."""

from aal_dash.core import settings
from aal_dash.core.protocols import Learner
from aal_dash.core.task import Inputs
from aal_dash.learners.device import choose_device
from aal_dash.learners.network import NetworkLearner
from aal_dash.learners.two_tower import TwoTowerLearner


def build(learner: settings.Settings, inputs: Inputs, device: str | None) -> Learner:
    where = choose_device(device)
    match learner:
        case settings.TwoTower():
            return TwoTowerLearner(learner, inputs, where)
        case settings.Dense():
            return NetworkLearner(learner, inputs, where)
