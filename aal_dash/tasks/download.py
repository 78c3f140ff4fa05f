"""Public data: found in AAL_DASH_DATA or the cache, or else downloaded, and checked either way."""

import gzip
import hashlib
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

from aal_dash.core import progress
from aal_dash.core.errors import Error
from aal_dash.core.files import cache_folder, replacing


def data_folders() -> list[Path]:
    """Where data is looked for, in order. Only the last, the cache, is ever written to."""
    own = os.environ.get("AAL_DASH_DATA")
    return [*([Path(own).expanduser()] if own else []), cache_folder() / "data"]


@dataclass(frozen=True)
class Files:
    """One data set's files, each with `md5:` and its MD5, or else the SHA-256 of its content.

    The content of a .gz file is what it unpacks to, so a copy that was packed again still passes.
    """

    name: str
    url: str
    checksums: dict[str, str]

    def read(self, file: str) -> bytes:
        *own, cached = (folder / self.name / file for folder in data_folders())
        for path in filter(Path.is_file, own):
            if (content := self._checked(path, file)) is None:
                raise Error(f"{path} is not the published file: its checksum differs. Replace it.")
            return content
        if cached.is_file() and (content := self._checked(cached, file)) is not None:
            return content
        return self._download(file, cached)

    def _checked(self, path: Path, file: str) -> bytes | None:
        content, (method, _, expected) = path.read_bytes(), self.checksums[file].rpartition(":")
        try:
            content = gzip.decompress(content) if file.endswith(".gz") and not method else content
        except (gzip.BadGzipFile, EOFError, zlib.error):
            return None
        digest = hashlib.new(method or "sha256", content, usedforsecurity=False)
        return content if digest.hexdigest() == expected else None

    def _download(self, file: str, path: Path) -> bytes:
        import pooch
        import requests

        mirror = os.environ.get("AAL_DASH_MIRROR")
        url = f"{mirror.rstrip('/')}/{self.name}/" if mirror else self.url
        advice = (
            f"Fetch {', '.join(self.checksums)} from {url} on another machine, and put them in "
            f"{path.parent} or in $AAL_DASH_DATA/{self.name}."
        )
        download = pooch.HTTPDownloader(progressbar=_Bar(f"Downloading {file}"), timeout=30)
        with replacing(path) as scratch:
            try:
                download(url + file, str(scratch), None)
            except requests.RequestException as error:
                cause = error if isinstance(error, requests.HTTPError) else "no connection"
                raise Error(f"Cannot download {file} ({cause}). {advice}") from error
            if (content := self._checked(scratch, file)) is None:
                raise Error(f"The download of {file} has the wrong checksum. {advice}")
        return content


@dataclass
class _Bar:
    """The progress bar that pooch expects."""

    what: str
    total: int = 0
    done: int = 0

    def update(self, size: int) -> None:
        self.done += size
        progress.report(self.what, self.done, self.total)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        pass
