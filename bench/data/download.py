"""Fetching a data set's official files into the cache."""

import shutil
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.core import progress
from bench.core.atomic import UNFINISHED
from bench.core.cache import Cache
from bench.core.errors import BadInput

_MB = 10**6
_MAX_EXPANSION = 100
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Remote:
    name: str
    """A name that ends in `.zip` is unpacked into a folder of that name, and the archive is not kept."""
    url: str
    size: int
    """In bytes. Without a checksum it must be exact."""
    md5: str | None = None

    @property
    def kept_as(self) -> str:
        return self.name.removesuffix(".zip")


def download(title: str, remotes: Sequence[Remote], licence: str, cache: Cache) -> Path:
    """The folder in the cache that holds these files, fetched unless it has them already."""
    folder = cache.folder("downloads") / title.lower().replace(" ", "-")
    if not _lacking(remotes, folder):
        return folder
    with cache.lock(f"download-{folder.name}", f"downloading {title}"):
        if lacking := _lacking(remotes, folder):
            size = sum(remote.size for remote in lacking)
            progress.say(f"Downloading {title}: {size / _MB:,.0f} MB into {folder}\nLicence: {licence}")
        for remote in lacking:
            _fetch(remote, folder)
    return folder


def _lacking(remotes: Sequence[Remote], folder: Path) -> list[Remote]:
    return [remote for remote in remotes if not (folder / remote.kept_as).exists()]


def _fetch(remote: Remote, folder: Path) -> None:
    """The file or its unpacked folder appears by one rename, so what is there is whole."""
    work = folder / UNFINISHED
    shutil.rmtree(work, ignore_errors=True)
    try:
        fetched = _retrieve(remote, work)
        if remote.kept_as != remote.name:
            fetched = unzip(fetched, work / remote.kept_as)
        fetched.replace(folder / remote.kept_as)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _retrieve(remote: Remote, work: Path) -> Path:
    import pooch
    import requests

    pooch.get_logger().setLevel("WARNING")
    advice = "Run the command again, or fetch the files yourself and name their folder with --data."
    try:
        with progress.task(f"{remote.name} (MB)", remote.size // _MB) as advance:
            bar = _Bar(advance)
            downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=_MB, timeout=_TIMEOUT_SECONDS)
            path = Path(
                pooch.retrieve(
                    remote.url, remote.md5 and f"md5:{remote.md5}", remote.name, work, downloader=downloader
                )
            )
    except requests.RequestException as error:
        raise BadInput(f"{remote.url}: the download failed ({error}). {advice}") from None
    except ValueError:
        raise BadInput(f"{remote.url}: the download does not match its checksum. {advice}") from None
    if remote.md5 is None and path.stat().st_size != remote.size:
        raise BadInput(f"{remote.url}: got {path.stat().st_size:,} bytes, not {remote.size:,}. {advice}")
    return path


@dataclass
class _Bar:
    """The part of tqdm's interface that pooch calls."""

    advance: Callable[[int], None]
    total: int = 0
    received: int = 0
    finished: bool = False

    def update(self, size: int) -> None:
        if not self.finished:
            self.advance((self.received + size) // _MB - self.received // _MB)
            self.received += size

    def reset(self) -> None:
        # pooch ends by resetting the bar and adding the whole size again.
        self.finished = True

    def close(self) -> None:
        pass


def unzip(archive: Path, folder: Path) -> Path:
    """Unpack into `folder` and nowhere else. `zipfile` writes a link as a plain file."""
    try:
        with zipfile.ZipFile(archive) as opened:
            for name in opened.namelist():
                if not (folder / name).resolve().is_relative_to(folder.resolve()):
                    raise BadInput(f"{archive.name}: {name!r} would be written outside the archive's folder")
            if (
                sum(member.file_size for member in opened.infolist())
                > _MAX_EXPANSION * archive.stat().st_size
            ):
                raise BadInput(f"{archive.name}: it unpacks to more than {_MAX_EXPANSION} times its size")
            folder.mkdir(parents=True, exist_ok=True)
            opened.extractall(folder)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise BadInput(f"{archive.name}: the archive is damaged ({error}); run the command again") from None
    return folder
