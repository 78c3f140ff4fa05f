"""Each learner's settings, apart from its code so that reading a recipe does not load torch."""

from math import isfinite
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from aal_dash.core.errors import Error
from aal_dash.core.record import Record
from aal_dash.core.task import Shape
from aal_dash.core.usercode import LOCAL, Code, reference

Fraction = Annotated[float, Field(ge=0, lt=1)]


class _Settings(Record):
    @property
    def committee(self) -> bool:
        """Whether the model gives several predictions an item."""
        return False

    def check(self, shape: Shape) -> None:
        if shape.pairs:
            raise Error("Drug-target pairs need the learner gp or two-tower.")


class TwoTower(_Settings):
    """The paper's KIBA committee: a drug network and a protein layer, joined by a dot product."""

    name: Literal["two-tower"] = "two-tower"
    members: PositiveInt = 5
    width: PositiveInt = 128
    rate: PositiveFloat = 0.001
    momentum: Fraction = 0.9
    batch: PositiveInt = 64
    epochs: PositiveInt = 200
    patience: PositiveInt = 3
    validation: Fraction = 0.1
    rescale: bool = False  # bring the labels to a size that the rate suits, whatever their unit

    @property
    def committee(self) -> bool:
        return self.members > 1

    def check(self, shape: Shape) -> None:
        if not shape.pairs:
            raise Error("The learner two-tower needs drug-target pairs.")


class GaussianProcess(_Settings):
    """For values. Drugs are alike by structure, targets by sequence and rows by their numbers."""

    name: Literal["gp"] = "gp"
    members: Annotated[int, Field(ge=2)] = 16  # quantiles of each prediction
    noise: PositiveFloat = 0.1  # its share of the labels' variance, until that is learnt
    limit: PositiveInt = 25_000  # of more labels, it learns from at most so many
    described: bool = True  # if not, drugs and targets are known by their ids alone

    @property
    def committee(self) -> bool:
        return True

    def check(self, shape: Shape) -> None:
        if shape.classes:
            raise Error("The learner gp needs values, and this task has classes.")


class _OnFeatures(_Settings):
    backbone: str | None = None  # learn on this pretrained model's features; "auto" picks by device

    def check(self, shape: Shape) -> None:
        super().check(shape)
        if self.backbone and not shape.images:
            raise Error("learner.backbone needs a task of images.")


class Linear(_OnFeatures):
    """Logistic or ridge regression, the quick head for pretrained features."""

    name: Literal["linear"] = "linear"
    penalty: PositiveFloat = 0.1
    steps: PositiveInt = 50


class _Trees(_OnFeatures):
    trees: Annotated[int, Field(ge=4)] = 100

    @property
    def committee(self) -> bool:
        return True


class Forest(_Trees):
    """Extremely randomised trees, which need no tuning on a table."""

    name: Literal["forest"] = "forest"


class Blend(_Trees):
    """Trees, a linear model and a kernel model, weighted by their errors on unseen labels."""

    name: Literal["blend"] = "blend"


class ConvNet(_Settings):
    """A small network for small images, trained on warped copies of them."""

    name: Literal["convnet"] = "convnet"
    width: PositiveInt = 16
    steps: PositiveInt = 300  # a round, and twice as many from scratch
    batch: Annotated[int, Field(ge=2)] = 32
    rate: PositiveFloat = 0.005
    weight_decay: NonNegativeFloat = 0.1
    warp: NonNegativeFloat = 1  # 0 trains on the images as they are

    def check(self, shape: Shape) -> None:
        if not shape.images:
            raise Error("The learner convnet needs images.")


class _Network(_OnFeatures):
    members: PositiveInt = 1
    samples: PositiveInt = 1  # above 1, each member predicts that often with dropout on
    rate: PositiveFloat = 0.001
    weight_decay: NonNegativeFloat = 0
    batch: PositiveInt = 64
    epochs: PositiveInt = 10
    min_steps: NonNegativeInt = 200  # a few labels would otherwise get only a few steps

    @property
    def committee(self) -> bool:
        return self.members * self.samples > 1


class Dense(_Network):
    """The article's network: three dense layers trained by Adam."""

    name: Literal["dense"] = "dense"
    hidden: list[PositiveInt] = [256, 128]
    dropout: Fraction = 0

    def check(self, shape: Shape) -> None:
        super().check(shape)
        if self.samples > 1 and not (self.dropout and self.hidden):
            raise Error(
                "learner.samples above 1 needs hidden layers and a learner.dropout above 0."
            )


class Module(_Network):
    """A user's torch module, or a function that makes one, trained as the dense network is."""

    name: Literal["module"] = "module"
    model: Code
    reset: bool = True  # draw the trainable weights again for each fit


class Estimator(_OnFeatures):
    """A user's scikit-learn estimator: an instance, or its class with `params`."""

    name: Literal["estimator"] = "estimator"
    model: Code
    params: dict[str, Any] = {}
    members: PositiveInt = 1

    @model_validator(mode="before")
    @classmethod
    def _portable(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Where its class and plain parameters describe an instance, any process can make it."""
        model: Any = fields.get("model")
        if isinstance(model, type) or not hasattr(model, "get_params"):
            return fields
        params = model.get_params(deep=False)
        if reference(type(model)).startswith(LOCAL) or not all(map(_plain, params.values())):
            return fields
        params |= fields.get("params", {})
        return {**fields, "model": reference(type(model)), "params": params}

    @property
    def committee(self) -> bool:
        return self.members > 1


class ResNet(_Settings):
    """The paper's CIFAR-10 network and its training."""

    name: Literal["resnet"] = "resnet"
    variant: Literal["paper", "cifar"] = "paper"
    width: PositiveInt = 64
    rate: PositiveFloat = 0.1
    momentum: Fraction = 0.9
    weight_decay: NonNegativeFloat = 0.0001
    batch: PositiveInt = 64
    epochs: PositiveInt = 10
    patience: PositiveInt = 5
    warm: bool = True
    rollback: Literal["last-round", "best-epoch"] = "last-round"
    free_validation: bool = True  # the task's own set if it has one, else a tenth of the labels

    def check(self, shape: Shape) -> None:
        if not (shape.images and shape.classes):
            raise Error("The learner resnet needs images with classes.")


Settings = Annotated[
    TwoTower
    | GaussianProcess
    | Dense
    | Linear
    | Forest
    | Blend
    | ConvNet
    | ResNet
    | Module
    | Estimator,
    Field(discriminator="name"),
]


def as_settings(learner: Any) -> Any:
    """Accept a learner's name, a user's model, or a dict that leaves the name to its `model`."""
    if isinstance(learner, str):
        return {"name": learner}
    if isinstance(learner, _Settings):
        return learner
    fields = learner if isinstance(learner, dict) else {"model": learner}
    if "name" in fields or "model" not in fields:
        return fields
    if isinstance(fields["model"], str):  # reading a recipe imports nothing, so it cannot tell
        raise Error('a model given by import path needs name = "estimator" or name = "module"')
    if not (hasattr(fields["model"], "get_params") or callable(fields["model"])):
        raise Error("this is neither a learner's name, a scikit-learn estimator nor a torch module")
    return {"name": "estimator" if hasattr(fields["model"], "get_params") else "module", **fields}


def _plain(value: Any) -> bool:
    return (
        value is None
        or type(value) in (bool, int, str)
        or (type(value) is float and isfinite(value))
    )
