"""Models on the Hugging Face Hub, named as hf://owner/repository[@revision]/path/file.onnx."""

import mmap
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from ._native import Error

HUB_SCHEME = "hf://"
_NAME = re.compile(r"hf://(?P<repository>[^/@]+/[^/@]+)(?:@(?P<revision>refs/[^/]+/[^/]+|[^/]+))?/(?P<file>.*[^/])")

# In ONNX's encoding, a tensor's `external_data` entry has a tag, a length, this key, and the file's name with its
# length. Finding those takes no schema, and a small part of the time that parsing the file would.
_LOCATION_KEY = b"\x0a\x08location\x12"
_ENTRY_START = re.compile(rb"\x6a[\x80-\xff]?[\x00-\x7f]\Z")
_NAME_LENGTH = re.compile(rb"([\x80-\xff]?)([\x00-\x7f])")


def _external_files(model: Path) -> Iterator[str]:
    if model.stat().st_size == 0:
        return
    with model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start = 0
        while (start := content.find(_LOCATION_KEY, start + 1)) > 0:
            length = _NAME_LENGTH.match(content, start + len(_LOCATION_KEY))
            if length and _ENTRY_START.search(content[max(start - 3, 0) : start]):
                size = ord(length[2]) * 128 + ord(length[1]) - 128 if length[1] else ord(length[2])
                yield content[length.end() : length.end() + size].decode(errors="replace")


def fetch_model(name: str) -> Path:
    """The model's file in huggingface_hub's cache, with its external data beside it."""
    parts = _NAME.fullmatch(name)
    if not parts or ".." in parts["file"].split("/"):
        raise Error(f"{name} is not of the form hf://owner/repository[@revision]/file")
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as cause:
        raise Error(f"{name} needs the huggingface_hub package") from cause

    def download(file: str, revision: str | None) -> Path:
        try:
            return Path(hf_hub_download(parts["repository"], file, revision=revision, library_name="anylane"))
        except Exception as cause:  # Its errors, and its HTTP client's, have no base in common.
            raise Error(f"{name}: cannot fetch {file!r}: {' '.join(str(cause).split())}") from cause

    model = download(parts["file"], parts["revision"] and unquote(parts["revision"]))
    commit = model.parents[parts["file"].count("/")].name  # A branch may move between the downloads.
    for location in sorted({posixpath.normpath(location) for location in _external_files(model)}):
        if not location.startswith(("/", "../")):  # The loader refuses these by name.
            download(posixpath.join(posixpath.dirname(parts["file"]), location), commit)
    return model
