import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bench.core import BadInput
from bench.core.cache import Cache
from bench.data import ham10000
from bench.data.download import Remote, download, unzip
from tests.data.pictures import load, noise, save


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        content, fault = self.server.files[self.path], self.server.fault
        self.send_response(503 if fault == "refused" else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write({"cut": content[:20], "corrupt": content[::-1]}.get(fault, content))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.fault = {}, [], None
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def serve(server, name, content, checksum=True):
    server.files[f"/{name}"] = content
    md5 = hashlib.md5(content).hexdigest() if checksum else None
    return Remote(name, f"http://127.0.0.1:{server.server_port}/{name}", len(content), md5)


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_ham10000_downloads_once_and_states_its_licence(server, tmp_path, monkeypatch, capsys):
    image = save(tmp_path / "image.jpg", noise(0)).read_bytes()
    remotes = [
        serve(server, "HAM10000_metadata.csv", b"lesion_id,image_id,dx\nHAM_0,ISIC_0,nv\n"),
        serve(server, "HAM10000_images_part_1.zip", zipped({"ISIC_0.jpg": image})),
    ]
    monkeypatch.setattr(ham10000, "REMOTES", remotes)
    for _ in range(2):
        assert list(load(ham10000.ham10000, tmp_path / "cache").table["image"]) == ["ISIC_0"]
    assert len(server.requests) == 2
    assert capsys.readouterr().err.count("CC BY-NC 4.0") == 1


@pytest.mark.parametrize("checksum", [True, False])
@pytest.mark.parametrize("fault", ["cut", "corrupt", "refused"])
def test_a_bad_download_is_named_and_the_next_try_works(server, tmp_path, fault, checksum):
    remote = serve(server, "a.zip", zipped({"b.txt": "text"}), checksum)
    server.fault = fault
    with pytest.raises(BadInput, match=r"a\.zip.*un the command again"):
        download("Data", [remote], "free", Cache(tmp_path))
    assert not list((tmp_path / "downloads" / "data").iterdir())
    server.fault = None
    assert (download("Data", [remote], "free", Cache(tmp_path)) / "a" / "b.txt").read_text() == "text"


def test_an_archive_stays_in_its_folder_and_within_its_size(tmp_path):
    archive = tmp_path / "a.zip"
    for files in ({"../out.txt": "x"}, {str(tmp_path / "out.txt"): "x"}, {"zeros": bytes(10**6)}):
        archive.write_bytes(zipped(files))
        with pytest.raises(BadInput, match=r"outside|times its size"):
            unzip(archive, tmp_path / "unpacked")
    assert not list(tmp_path.rglob("out.txt"))
