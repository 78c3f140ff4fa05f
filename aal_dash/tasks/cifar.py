"""CIFAR-10: the originals through torchvision, or a lossy JPEG copy where that is all there is."""

import hashlib
import io
import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from aal_dash.core import progress
from aal_dash.core.errors import Error
from aal_dash.core.files import cache_folder, load_arrays, replacing
from aal_dash.core.task import Task
from aal_dash.core.types import Array
from aal_dash.tasks.arrays import split
from aal_dash.tasks.download import Files, data_folders

CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
ARCHIVE, JPEG = "cifar-10-python.tar.gz", "cifar10-jpeg.tar.xz"
CIFAR = Files(
    "cifar10",
    "https://www.cs.toronto.edu/~kriz/",
    {ARCHIVE: "md5:c58f30108f718f92721af3b95e74349a"},
)
Images = dict[str, Array]  # x, labels, and which of them are for training


def cifar10(copy: str | None = None) -> Task:
    """A tenth of the training images is the paper's validation set; the rest is the pool."""
    folders = [folder / CIFAR.name for folder in data_folders()]
    unpacked = [folder for folder in folders if (folder / "cifar-10-batches-py").is_dir()]
    jpegs = [folder / JPEG for folder in data_folders() if (folder / JPEG).is_file()]
    originals = unpacked or any((folder / ARCHIVE).is_file() for folder in folders)
    copy = copy or ("jpeg" if jpegs and not originals else "original")
    if copy == "original" and unpacked:  # cached too, so that the dashboard needs no torch for it
        files = sorted((unpacked[0] / "cifar-10-batches-py").iterdir())
        key = _digest(repr([(file, file.stat().st_mtime_ns) for file in files]).encode())
        images = _cached(f"original-{key}", lambda: _torchvision(unpacked[0]))
    elif copy == "original":
        images = _cached("original", _unpack)
    elif jpegs:
        images = _cached(f"jpeg-{_digest(jpegs[0].read_bytes())}", lambda: _decode(jpegs[0]))
    else:
        raise Error(f"This run used the JPEG copy of CIFAR-10. Put {JPEG} in $AAL_DASH_DATA.")

    train, test = np.flatnonzero(images["train"]), np.flatnonzero(~images["train"])
    order = np.random.RandomState(0).permutation(train)
    validation, pool = map(np.sort, np.split(order, [len(train) // 10]))
    about = {"name": "cifar10", "classes": CLASSES, "caveat": "JPEG copy" * (copy == "jpeg")}
    task = split(images["x"], images["labels"], pool, np.r_[test, validation], None, **about)
    test_labels, validation_labels = np.split(task.test_labels, [len(test)])
    return replace(
        task, test_labels=test_labels, validation_labels=validation_labels, source={"copy": copy}
    )


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _cached(key: str, read: Callable[[], Images]) -> Images:
    path = cache_folder() / "data" / CIFAR.name / f"{key}.npz"
    if (images := load_arrays(path)) is None:
        images = read()
        with replacing(path) as scratch:
            np.savez(scratch, allow_pickle=False, **images)
    return images


def _unpack() -> Images:
    archive = io.BytesIO(CIFAR.read(ARCHIVE))
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=archive) as tar:
        tar.extractall(folder, filter="data")
        return _torchvision(Path(folder))


def _torchvision(root: Path) -> Images:
    from torchvision.datasets import CIFAR10

    try:
        train, test = CIFAR10(root, train=True), CIFAR10(root, train=False)
    except RuntimeError as error:
        raise Error(f"CIFAR-10 in {root} is incomplete, or a checksum differs.") from error
    return {
        "x": np.concatenate([train.data, test.data]).transpose(0, 3, 1, 2),
        "labels": np.array(train.targets + test.targets),
        "train": np.arange(len(train) + len(test)) < len(train),
    }


def _decode(path: Path) -> Images:
    """Members are named PART/CLASS/NUMBER.jpg."""
    from PIL import Image

    found = {}
    try:
        with tarfile.open(path) as tar:
            for member in tar:
                if member.name.endswith(".jpg") and (file := tar.extractfile(member)):
                    part, name, number = member.name.split("/")
                    image = np.asarray(Image.open(file).convert("RGB")).transpose(2, 0, 1)
                    found[part != "train", CLASSES.index(name), number] = image
                    progress.report("Decoding CIFAR-10", len(found), 60_000)
        keys = sorted(found)
        x = np.stack([found[key] for key in keys])
    except (OSError, EOFError, ValueError, tarfile.TarError) as error:
        raise Error(f"Cannot read {path}: {error}") from error
    held, labels, _ = zip(*keys, strict=True)
    return {"x": x, "labels": np.array(labels), "train": ~np.array(held)}
