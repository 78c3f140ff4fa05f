"""The learners. Importing this package loads torch."""

from dataclasses import replace

from aal_dash.core import settings
from aal_dash.core.protocols import Learner
from aal_dash.core.task import Inputs, Task
from aal_dash.learners import backbone
from aal_dash.learners.convnet import ConvNetLearner
from aal_dash.learners.device import choose_device, within_memory
from aal_dash.learners.linear import LinearLearner
from aal_dash.learners.network import NetworkLearner
from aal_dash.learners.two_tower import TwoTowerLearner

__all__ = ["backbone", "build", "choose_device", "inputs_of"]


def inputs_of(learner: settings.Settings, task: Task, device: str | None) -> Inputs:
    """As the learner sees them: images are features where it has a backbone."""
    inputs = task.inputs(getattr(learner, "free_validation", False))
    if name := getattr(learner, "backbone", None):
        return replace(inputs, x=backbone.features(inputs.x, name, choose_device(device)))
    return inputs


@within_memory("preparing the data", "Lower the pool's size with --subset, or use --device cpu")
def build(learner: settings.Settings, task: Task, device: str | None) -> Learner:
    """The learner gets the task's inputs, and never the task."""
    where, inputs = choose_device(device), inputs_of(learner, task, device)
    match learner:
        case settings.TwoTower():
            return TwoTowerLearner(learner, inputs, where)
        case settings.Dense() | settings.Module():
            return NetworkLearner(learner, inputs, where)
        case settings.Linear():
            return LinearLearner(learner, inputs, where)
        case settings.GaussianProcess():
            from aal_dash.learners.gp import GaussianProcessLearner

            return GaussianProcessLearner(learner, inputs, where)
        case settings.ConvNet():
            return ConvNetLearner(learner, inputs, where)
        case settings.Blend():
            from aal_dash.learners.blend import BlendLearner

            return BlendLearner(learner, inputs)
        case settings.Forest():
            from aal_dash.learners.forest import ForestLearner

            return ForestLearner(learner, inputs)
        case settings.ResNet():
            from aal_dash.learners.resnet import ResNetLearner  # torchvision is slow to import

            return ResNetLearner(learner, inputs, where)
        case settings.Estimator():
            from aal_dash.learners.estimator import EstimatorLearner

            return EstimatorLearner(learner, inputs)
