"""Fetching and unpacking files. What an interruption leaves is never taken for the whole."""

import gzip
import hashlib
import http.client
import os
import shutil
import ssl
import tarfile
import urllib.error
import urllib.request
import warnings
import zipfile
import zlib
from pathlib import Path

from tanglewood._atomic import FilePath, beside, replacing
from tanglewood.graph.base import DGLError

_PIECE = 1 << 20
_TIMEOUT = 60


def get_download_dir() -> str:
    """Return `DGL_DOWNLOAD_DIR`, or else `~/.dgl`, after making that folder if need be."""
    folder = os.environ.get("DGL_DOWNLOAD_DIR") or os.path.expanduser("~/.dgl")
    os.makedirs(folder, exist_ok=True)
    return folder


def _get_dgl_url(file_url: str) -> str:
    return f"{os.environ.get('DGL_REPO', 'https://data.dgl.ai').rstrip('/')}/{file_url}"


def check_sha1(filename: FilePath, sha1_hash: str) -> bool:
    """Return whether a file has a checksum.

    Args:
        filename: The path of the file.
        sha1_hash: The SHA-1 checksum, in hexadecimal.
    """
    with open(filename, "rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest() == sha1_hash.lower()


def download(
    url: str,
    path: FilePath | None = None,
    overwrite: bool = True,
    sha1_hash: str | None = None,
    retries: int = 5,
    verify_ssl: bool = True,
    log: bool = True,
) -> str:
    """Fetch a file. It appears only once it is complete.

    Args:
        url: An http or https address.
        path: The file to write, or a folder to put it in; by default the working directory.
        overwrite: Whether to fetch it even if it is there already, with the right checksum.
        sha1_hash: The SHA-1 checksum that it must have, in hexadecimal.
        retries: The most attempts to make.
        verify_ssl: Whether to check the server's certificate.
        log: Whether to show a progress bar.

    Returns:
        The path of the file.

    Raises:
        DGLError: The last attempt failed, or the server refused the request.
    """
    if not url.startswith(("http://", "https://")):
        raise DGLError(f"only http and https addresses are downloaded, not {url!r}")
    target = os.path.expanduser(path or "")
    if not target or os.path.isdir(target):
        target = os.path.join(target, url.rsplit("/", 1)[-1])
    if not os.path.basename(target):
        raise DGLError(f"{url} ends in no file name: pass a path")
    if (
        not overwrite
        and os.path.exists(target)
        and (not sha1_hash or check_sha1(target, sha1_hash))
    ):
        return target

    context = ssl.create_default_context()
    if not verify_ssl:
        warnings.warn(f"the certificate of {url} is not checked", stacklevel=2)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    for left in reversed(range(max(retries, 1))):
        try:
            _fetch(url, target, sha1_hash, context, log)
            break
        except (OSError, http.client.HTTPException, DGLError) as error:
            if not left or (isinstance(error, urllib.error.HTTPError) and error.code < 500):
                raise DGLError(f"cannot download {url} to {target}: {error}") from error
    return target


def _fetch(url: str, target: str, sha1: str | None, context: ssl.SSLContext, log: bool) -> None:
    from tqdm import tqdm

    with urllib.request.urlopen(url, timeout=_TIMEOUT, context=context) as reply:
        expected, digest = reply.length, hashlib.sha1()
        name = os.path.basename(target)
        bar = tqdm(desc=name, total=expected, unit="B", unit_scale=True, disable=not log)
        with bar, replacing(target) as file:
            while piece := reply.read(_PIECE):
                bar.update(file.write(piece))
                digest.update(piece)
            if expected not in (None, file.tell()):
                raise DGLError(f"only {file.tell()} of its {expected} bytes arrived")
            if sha1 and digest.hexdigest() != sha1.lower():
                raise DGLError(f"its SHA-1 is {digest.hexdigest()}, not {sha1}")


def extract_archive(file: FilePath, target_dir: FilePath, overwrite: bool = True) -> None:
    """Unpack an archive into a folder, and nothing outside that.

    Args:
        file: The path of a .zip, .tar, .tar.gz, .tgz or .gz file.
        target_dir: The folder, which is made if need be.
        overwrite: Whether to unpack even if the folder exists.
    """
    archive, target = Path(file), Path(target_dir).resolve()
    if target.exists() and not overwrite:
        return
    # A data set takes the existence of its folder to mean that all of it is there.
    draft = beside(target / "archive" if target.exists() else target)
    draft.mkdir(parents=True)
    try:
        _unpack(archive, draft)
        if target.exists():
            shutil.copytree(draft, target, copy_function=os.replace, dirs_exist_ok=True)
        else:
            draft.rename(target)
    except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise DGLError(f"cannot unpack {archive}: {error}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _unpack(archive: Path, folder: Path) -> None:
    if archive.name.endswith((".tar", ".tar.gz", ".tgz")):
        with tarfile.open(archive) as tar:
            for member in tar:
                if not (member.isfile() or member.isdir()):
                    raise DGLError(f"{archive} holds {member.name!r}, which is a link or a device")
                tar.extract(member, folder, filter="data")
    elif archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for name in zipped.namelist():
                if not (folder / name).resolve().is_relative_to(folder):
                    raise DGLError(f"{archive} holds {name!r}, which lies outside its folder")
            zipped.extractall(folder)
    elif archive.suffix == ".gz":
        with gzip.open(archive) as packed, (folder / archive.stem).open("wb") as plain:
            shutil.copyfileobj(packed, plain)
    else:
        raise DGLError(f"{archive} is not a .zip, .tar, .tar.gz, .tgz or .gz file")
