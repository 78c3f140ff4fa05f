"""Each learner's settings, apart from its code so that reading a recipe does not load torch."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from aal_dash.core.errors import Error
from aal_dash.core.record import Record
from aal_dash.core.task import Shape

Fraction = Annotated[float, Field(ge=0, lt=1)]


class _Settings(Record):
    @property
    def committee(self) -> bool:
        """Whether the model gives several predictions an item."""
        return False

    def check(self, shape: Shape) -> None:
        if shape.pairs:
            raise Error("Drug-target pairs need the learner two-tower.")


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


class _Network(_Settings):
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


Settings = Annotated[TwoTower | Dense, Field(discriminator="name")]
