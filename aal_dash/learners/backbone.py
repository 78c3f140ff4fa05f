"""Frozen pretrained features of images, computed once and cached."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from aal_dash.core import progress
from aal_dash.core.errors import Error, blaming
from aal_dash.core.files import cache_folder, load_arrays, replacing
from aal_dash.core.types import Array
from aal_dash.learners.device import mixed_precision, within_memory

# A hub name or a folder, and after @ the size in pixels where it is not the model's own.
SMALL, LARGE = "timm/resnet18.a1_in1k@96", "facebook/dinov2-small@224"
_SHARD = 2048  # images to a cache file, so that an interrupted pass goes on where it was
_COMPUTING = within_memory(
    "computing features", "Choose a smaller learner.backbone, or a lower size after its @"
)


def default_backbone(device: torch.device) -> str:
    return LARGE if device.type == "cuda" else SMALL


def features(images: Array, backbone: str, device: torch.device) -> Array:
    """(items, width) for uint8 images."""
    folder = cache_folder() / "features" / _key(images, backbone)
    folder.mkdir(parents=True, exist_ok=True)
    progress.report("Loading pretrained features")
    shards, encoder = [], None
    with FileLock(folder / "lock"):  # runs that start together compute them once
        for start in range(0, len(images), _SHARD):
            if (shard := load_arrays(path := folder / f"{start}.npz")) is None:
                encoder = encoder or _Encoder(backbone, device, images, start)
                shard = {"features": encoder.encode(start, start + _SHARD)}
                with replacing(path) as scratch:
                    np.savez(scratch, allow_pickle=False, **shard)
            shards.append(shard["features"])
    return np.concatenate(shards, dtype=np.float32)


class _Encoder:
    def __init__(self, backbone: str, device: torch.device, images: Array, start: int) -> None:
        self.images, self.device = images, device
        self.batch = 256 if device.type == "cuda" else 32
        progress.report(f"Loading {backbone}")
        self.network = _load(backbone, device)
        with blaming(f"The backbone {backbone}"):
            self._encode(0, 2)  # also, the first call is slow and would spoil the estimate
        began, done = perf_counter(), len(self._encode(0, self.batch))
        progress.warn_if_hours(
            (perf_counter() - began) / done * (len(images) - start),
            f"Computing the features of {backbone} on this {device.type.upper()}",
            f"A pool subset (--subset) or learner.backbone={SMALL} is quicker.",
        )

    def encode(self, start: int, stop: int) -> Array:
        parts, stop = [], min(stop, len(self.images))
        for first in range(start, stop, self.batch):
            progress.report("Computing features", first, len(self.images))
            parts.append(self._encode(first, min(first + self.batch, stop)))
        progress.report("Computing features", stop, len(self.images))
        return np.concatenate(parts)

    @_COMPUTING
    @torch.inference_mode()
    def _encode(self, start: int, stop: int) -> Array:
        images = torch.tensor(self.images[start:stop], device=self.device)
        with mixed_precision(self.device):
            return np.asarray(self.network(images).half().cpu().numpy())


@_COMPUTING
def _load(backbone: str, device: torch.device) -> Callable[[Tensor], Tensor]:
    """Through transformers, which also reads timm's models. It runs no code from the hub."""
    import transformers
    from safetensors import SafetensorError

    name, size = _parse(backbone)
    transformers.logging.set_verbosity_error()
    try:
        model, report = transformers.AutoModel.from_pretrained(
            name, output_loading_info=True, trust_remote_code=False, dtype=torch.float32
        )
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError, SafetensorError) as error:
        raise Error(
            f"Cannot load the backbone {name}: {str(error).strip().splitlines()[0]} It must be an "
            "image model on huggingface.co or in a folder. With no network, download it on another "
            "machine and set learner.backbone to its folder."
        ) from error
    # Whatever the processor, what it makes of black and of white gives its size, mean and spread.
    from PIL import Image

    plain = [Image.new("RGB", (256, 256), colour) for colour in ("black", "white")]
    black, white = processor(plain, return_tensors="pt")["pixel_values"].to(device)
    shape = (size, size) if size else tuple(black.shape[1:])
    offset, scale = (level.mean((1, 2), keepdim=True) for level in (black, (white - black) / 255))
    pooled = not any("pooler" in key for key in report["missing_keys"])  # else it is untrained
    model = (
        getattr(model, "vision_model", model).to(device, memory_format=torch.channels_last).eval()
    )

    def network(images: Tensor) -> Tensor:
        x = torch.nn.functional.interpolate(images.float(), shape, mode="bicubic", antialias=True)
        x = (x.clamp(0, 255) * scale + offset).contiguous(memory_format=torch.channels_last)
        output: Any = model(pixel_values=x)
        vector: Tensor | None = output.get("pooler_output") if pooled else None
        if vector is not None:
            return vector.flatten(1)
        last: Tensor = output.last_hidden_state  # a map of features, or tokens with the class first
        return last.mean((2, 3)) if last.ndim == 4 else last[:, 0]

    return network


def _parse(backbone: str) -> tuple[str, int | None]:
    match = re.fullmatch(r"(.+)@(\d+)", backbone)
    return (match[1], int(match[2])) if match else (backbone, None)


def pinned(backbone: str, device: torch.device) -> str:
    """What `auto` means on this device, or a folder's name as it holds from anywhere."""
    if backbone == "auto":
        return default_backbone(device)
    name, size = _parse(backbone)
    if not (folder := Path(name).expanduser()).is_dir():
        return backbone
    return f"{folder.absolute()}@{size}" if size else str(folder.absolute())


def _key(images: Array, backbone: str) -> str:
    digest = hashlib.sha256(f"{backbone}{images.shape}".encode())
    digest.update(np.ascontiguousarray(images).data)
    for file in sorted(Path(_parse(backbone)[0]).glob("*")):  # a folder's weights may be replaced
        digest.update(f"{file.name}{file.stat().st_size}{file.stat().st_mtime_ns}".encode())
    return digest.hexdigest()[:32]
