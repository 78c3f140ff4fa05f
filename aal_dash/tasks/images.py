"""Handwritten digits, small and large."""

import numpy as np

from aal_dash.core.task import Task
from aal_dash.core.types import Array
from aal_dash.tasks.arrays import hold_out, split
from aal_dash.tasks.download import Files

DIGITS = tuple("0123456789")
MNIST = Files(
    "mnist",
    "https://ossci-datasets.s3.amazonaws.com/mnist/",  # torchvision's source
    {
        "train-images-idx3-ubyte.gz": (
            "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db"
        ),
        "t10k-images-idx3-ubyte.gz": (
            "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7"
        ),
        "train-labels-idx1-ubyte.gz": (
            "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5"
        ),
        "t10k-labels-idx1-ubyte.gz": (
            "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2"
        ),
    },
)


def digits() -> Task:
    from sklearn.datasets import load_digits

    data = load_digits()
    images = np.rint(data.images[:, None] * (255 / 16)).astype(np.uint8)
    return split(images, data.target, *hold_out(len(images)), name="digits", classes=DIGITS)


def mnist() -> Task:
    """As in the article: all 70,000 images, split 70/30."""
    return split(*_read_mnist(), *hold_out(70_000), name="mnist", classes=DIGITS)


def mnist_official() -> Task:
    pool, test = np.split(np.arange(70_000), [60_000])
    return split(*_read_mnist(), pool, test, name="mnist-official", classes=DIGITS)


def _read_mnist() -> tuple[Array, Array]:
    files = [np.frombuffer(MNIST.read(file), np.uint8) for file in MNIST.checksums]
    images = np.concatenate([idx[16:] for idx in files[:2]])  # past the IDX headers
    return images.reshape(-1, 1, 28, 28), np.concatenate([idx[8:] for idx in files[2:]])
