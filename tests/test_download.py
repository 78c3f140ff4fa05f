"""Downloads, from a server on loopback that stands in for the real hosts."""

import gzip
import hashlib
import io
import pickle
import shutil
import socket
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from torchvision import datasets

import aal_dash as ad
from aal_dash.core import progress
from aal_dash.tasks import TASKS, cifar, images, load_task
from aal_dash.tasks.download import Files

CONTENT = bytes(range(256)) * 40
SAMPLE = Files("sample", "unused:", {"a.bin": hashlib.sha256(CONTENT).hexdigest()})


def md5(content):
    return hashlib.md5(content).hexdigest()


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A server, an empty cache and an empty data folder."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    here = SimpleNamespace(**{name: tmp_path / name for name in ("served", "cache", "own")})
    (here.served / "sample").mkdir(parents=True)
    (here.served / "sample" / "a.bin").write_bytes(CONTENT)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=here.served)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("AAL_DASH_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AAL_DASH_CACHE", str(here.cache))
        monkeypatch.setenv("AAL_DASH_DATA", str(here.own))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield SimpleNamespace(asked=asked, **vars(here))
        server.shutdown()


def test_a_download_shows_progress_and_is_cached(mirror):
    reports = []
    with progress.listening(lambda *report: reports.append(report)):
        assert SAMPLE.read("a.bin") == CONTENT
    assert len(reports) > 2
    assert reports[-1] == ("Downloading a.bin", len(CONTENT), len(CONTENT))
    assert SAMPLE.read("a.bin") == CONTENT
    assert mirror.asked == ["/sample/a.bin"]

    (mirror.cache / "data" / "sample" / "a.bin").write_bytes(CONTENT[:100])
    assert SAMPLE.read("a.bin") == CONTENT
    assert len(mirror.asked) == 2


@pytest.mark.parametrize(("served", "message"), [(b"other", "wrong checksum"), (None, "404")])
def test_a_faulty_download_is_not_kept(mirror, served, message):
    file = mirror.served / "sample" / "a.bin"
    file.write_bytes(served) if served else file.unlink()
    with pytest.raises(ad.Error, match=message):
        SAMPLE.read("a.bin")
    assert not list((mirror.cache / "data" / "sample").iterdir())


def test_the_data_folder_comes_first_is_checked_and_is_never_written(mirror):
    shutil.copytree(mirror.served, mirror.own)
    assert SAMPLE.read("a.bin") == CONTENT
    (file := mirror.own / "sample" / "a.bin").write_bytes(b"other")
    with pytest.raises(ad.Error, match="checksum differs"):
        SAMPLE.read("a.bin")
    assert (mirror.asked, file.read_bytes(), mirror.cache.exists()) == ([], b"other", False)


@pytest.mark.parametrize(
    ("task", "file"),
    [("kiba", "proteins.txt"), ("mnist", "t10k-labels-idx1-ubyte.gz"), ("cifar10", cifar.ARCHIVE)],
)
def test_no_network_says_which_files_to_put_where(mirror, monkeypatch, tmp_path, task, file):
    with socket.socket() as closed:  # ours, and not listening
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AAL_DASH_MIRROR", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(ad.Error, match="no connection") as refusal:
            ad.Run(tmp_path / "run", task)
    assert file in str(refusal.value)
    assert f"put them in {mirror.cache / 'data' / task} " in str(refusal.value)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("task", "files"), [("kiba", 3), ("mnist", 4)])
def test_the_real_files_download_with_a_bar(data, mirror, tmp_path, capsys, task, files):
    (mirror.served / task).symlink_to(data / task)
    ad.Run(tmp_path / "run", task, subset=100)
    assert capsys.readouterr().err.count("100%") >= files
    assert load_task(task).shape == TASKS[task].shape
    assert len(mirror.asked) == files


def test_mnist_is_torchvisions(data):
    published = dict(datasets.MNIST.resources)
    assert images.MNIST.url in datasets.MNIST.mirrors
    assert images.MNIST.checksums.keys() == published.keys()
    for name, checksum in images.MNIST.checksums.items():
        packed = (data / "mnist" / name).read_bytes()
        content = gzip.decompress(packed)
        assert hashlib.sha256(content).hexdigest() == checksum
        # A copy of the training images that was packed again has only its content in common.
        assert md5(packed) == published[name] or md5(content) == "6bbc9ace898e44ae57da46a324031adb"


def test_cifar10_is_torchvisions():
    assert cifar.CIFAR.url + cifar.ARCHIVE == datasets.CIFAR10.url
    assert cifar.CIFAR.checksums == {datasets.CIFAR10.filename: f"md5:{datasets.CIFAR10.tgz_md5}"}


def pack(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, f"w:{path.suffix[1:]}") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return path


@pytest.fixture
def small_cifar(mirror, monkeypatch):
    """Serve 30 images in the original archive's layout, with the checksums to match."""
    x, y = np.random.default_rng(0).integers(256, size=(30, 3072), dtype=np.uint8), np.arange(30)
    files = {
        "data_batch_1": pickle.dumps({"data": x[:20], "labels": (y[:20] % 10).tolist()}),
        "test_batch": pickle.dumps({"data": x[20:], "labels": (y[20:] % 10).tolist()}),
        "batches.meta": pickle.dumps({"label_names": list(cifar.CLASSES)}),
    }
    members = {f"cifar-10-batches-py/{name}": content for name, content in files.items()}
    archive = pack(mirror.served / "cifar10" / cifar.ARCHIVE, members)
    for field, name in (("train_list", "data_batch_1"), ("test_list", "test_batch")):
        monkeypatch.setattr(datasets.CIFAR10, field, [[name, md5(files[name])]])
    monkeypatch.setitem(datasets.CIFAR10.meta, "md5", md5(files["batches.meta"]))
    monkeypatch.setitem(cifar.CIFAR.checksums, cifar.ARCHIVE, f"md5:{md5(archive.read_bytes())}")
    return x.reshape(30, 3, 32, 32)


def test_cifar10_is_read_through_torchvision(mirror, small_cifar):
    task = load_task("cifar10")
    places = task.pool.ids.astype(int)
    assert (len(places), len(task.validation_labels), task.pool.title) == (18, 2, "cifar10")
    assert np.array_equal(task.x[:28], small_cifar[np.r_[places, 20:30]])
    assert np.array_equal(task.pool.truth, places % 10)

    # A folder that torchvision itself has unpacked serves as well.
    shutil.rmtree(mirror.cache)
    with tarfile.open(mirror.served / "cifar10" / cifar.ARCHIVE) as tar:
        tar.extractall(mirror.own / "cifar10", filter="data")
    assert load_task("cifar10").fingerprint == task.fingerprint
    assert len(mirror.asked) == 1
    (mirror.own / "cifar10" / "cifar-10-batches-py" / "test_batch").write_bytes(b"other")
    with pytest.raises(ad.Error, match="a checksum differs"):
        load_task("cifar10")


@pytest.mark.usefixtures("small_cifar")
def test_a_run_stays_on_the_copy_of_cifar10_that_it_began_with(mirror, tmp_path):
    Image.new("RGB", (32, 32), "red").save(jpeg := io.BytesIO(), "JPEG")
    names = [f"{part}/{name}/0000.jpg" for part in ("train", "test") for name in cifar.CLASSES]
    copy = pack(mirror.own / cifar.JPEG, dict.fromkeys(names, jpeg.getvalue()))
    assert "cifar10 (JPEG copy)" in repr(ad.Run(tmp_path / "run", "cifar10", "paper-al"))
    assert mirror.asked == []

    shutil.copytree(mirror.served / "cifar10", mirror.own / "cifar10")
    assert load_task("cifar10").pool.title == "cifar10"
    assert "JPEG copy" in repr(ad.Run(tmp_path / "run", "cifar10"))
    copy.write_bytes(copy.read_bytes()[:200])
    with pytest.raises(ad.Error, match="Cannot read"):
        ad.Run(tmp_path / "run", "cifar10")
    copy.unlink()
    with pytest.raises(ad.Error, match="This run used the JPEG copy"):
        ad.Run(tmp_path / "run", "cifar10")
