"""A folder of images, or a zip file of one. A subfolder's name is its images' class."""

import io
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from aal_dash.core import progress
from aal_dash.core.errors import Error, listed
from aal_dash.core.types import Array
from aal_dash.reading.items import Items, check_room, column_sheet, id_array

SIDE, SMALL = 96, 32  # images are kept at up to SIDE pixels; grey ones up to SMALL stay grey
MAX_IMAGES, MAX_PIXELS, MAX_FILE_BYTES = 500_000, 100_000_000, 2**29
SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
_UNLABELLED = ("unlabelled", "unlabeled")
_LITTER = ("__macosx", "thumbs.db", "desktop.ini")


def has_test(source: Path) -> bool:
    """Whether it is laid out as train/CLASS and test/CLASS."""
    with _files(source) as (names, _):
        return {name.split("/")[0] for name in names if "/" in name} == {"train", "test"}


def read_images(source: Path, shape: list[int] | None = None, part: str = "") -> Items:
    """With the `shape` of an earlier folder's images, these get it too."""
    with _files(source) as (names, read):
        names = [name for name in names if name.startswith(part)]
        others = [name for name in names if not name.lower().endswith(SUFFIXES)]
        names = [name for name in names if name.lower().endswith(SUFFIXES)]
        if not 0 < len(names) <= MAX_IMAGES:
            raise Error(
                f"{source} has {len(names):,} images ({', '.join(SUFFIXES)}), and there can be "
                f"1 to {MAX_IMAGES:,}."
            )
        channels, height, width = shape = shape or _common_shape(names, read)
        check_room(len(names), channels * height * width, "images", "Use their embeddings instead.")
        x = np.empty((len(names), *shape), np.uint8)
        for i, name in enumerate(progress.track(names, "Reading images")):
            with opened(name, read) as image:
                image = upright(image, (width, height)).convert("L" if channels == 1 else "RGB")
                image = ImageOps.pad(image, (width, height))
            x[i] = np.asarray(image).reshape(height, width, channels).transpose(2, 0, 1)
    folders = [name.removeprefix(part).rpartition("/")[0].split("/")[0] for name in names]
    classes = ["" if folder.lower() in _UNLABELLED else folder for folder in folders]
    notes = [f"The images are kept at {width} by {height} pixels, padded to keep their shape."]
    notes += [f"Not images, and not used: {listed(others)}."] if others else []
    reading = {"shape": shape, "folder": str(source.absolute())}
    cells = column_sheet(source.name, "label", classes)
    return Items(id_array(pd.Series(names)), x, cells, reading=reading, notes=notes)


@contextmanager
def opened(name: str, read: Callable[[str], Any]) -> Iterator[Image.Image]:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(read(name)) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has over {MAX_PIXELS // 10**6} million pixels")
            yield image
    except Exception as error:  # decoders raise all kinds
        cause = "it is damaged, or no image" if "cannot identify" in str(error) else error
        raise Error(f"Cannot read the image {name}: {cause}.") from error


def upright(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """As a viewer shows it: turned by its EXIF tag, in 8 bits, on white. At least about `size`."""
    image.draft(None, (max(size),) * 2)
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # converting would clip these at 255
        levels: Array = np.nan_to_num(np.asarray(image, float))
        levels = (levels - levels.min()) * (255 / (np.ptp(levels) or 1))
        return Image.fromarray(levels.round().astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _common_shape(names: list[str], read: Callable[[str], Any]) -> list[int]:
    sizes, grey = set(), True
    for name in progress.track(names, "Checking images"):
        with opened(name, read) as image:
            sizes.add(image.size)
            grey &= Image.getmodebase(image.mode) == "L" and image.mode != "P"
    width, height = np.max(list(sizes), axis=0).tolist()
    if len(sizes) > 1 or max(width, height) > SIDE:
        width = height = min(max(width, height), SIDE)
    return [1 if grey and max(width, height) <= SMALL else 3, height, width]


@contextmanager
def _files(source: Path) -> Iterator[tuple[list[str], Callable[[str], Any]]]:
    """Sorted names with / in them, and what opens one. A zip file is never unpacked."""

    def wanted(names: Any) -> list[str]:
        parts = ((name, PurePosixPath(name.lower()).parts) for name in names)
        return sorted(n for n, each in parts if not any(p[0] == "." or p in _LITTER for p in each))

    if source.is_dir():
        files = (path for path in source.rglob("*") if path.is_file())
        yield wanted(path.relative_to(source).as_posix() for path in files), source.joinpath
        return
    if not zipfile.is_zipfile(source):
        raise Error(f"{source} is neither a folder nor a zip file.")
    with zipfile.ZipFile(source) as archive:
        names = wanted(entry.filename for entry in archive.infolist() if not entry.is_dir())
        tops = {name.partition("/")[0] + name.partition("/")[1] for name in names}
        top = tops.pop() if len(tops) == 1 and "/" in names[0] else ""  # a zipped folder's own name

        def read(name: str) -> io.BytesIO:
            if archive.getinfo(top + name).file_size > MAX_FILE_BYTES:
                raise ValueError(f"it is larger than {MAX_FILE_BYTES // 2**20} MiB")
            return io.BytesIO(archive.read(top + name))

        yield [name.removeprefix(top) for name in names], read
