"""The code that is running, as a wheel. The same code and dependencies give the same bytes."""

import base64
import csv
import hashlib
import io
import json
import tomllib
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from importlib import metadata
from importlib.resources import files
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from deskfleet import __version__
from deskfleet.errors import HostError

_PACKAGES = ("deskfleet", "deskfleet_network", "deskfleet_guest")
_INFO = f"deskfleet-{__version__}.dist-info"
_FIXED = {
    "WHEEL": "Wheel-Version: 1.0\nGenerator: deskfleet\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "entry_points.txt": "[console_scripts]\ndeskfleet = deskfleet.cli:main\n",
}


@dataclass(frozen=True)
class Wheel:
    name: str
    content: bytes
    pins: list[str]

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


def build_wheel(extras: Collection[str]) -> Wheel:
    pins = _pins(extras)
    head = ["Metadata-Version: 2.1", "Name: deskfleet", f"Version: {__version__}"]
    about = "\n".join([*head, *(f"Requires-Dist: {pin}" for pin in pins), ""])
    members = {
        str(path.relative_to(root.parent)): path.read_bytes()
        for root in (Path(str(files(package))) for package in _PACKAGES)
        for path in sorted(root.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    for name, text in (_FIXED | {"METADATA": about}).items():
        members[f"{_INFO}/{name}"] = text.encode()
    members[f"{_INFO}/RECORD"] = _record(members)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as wheel:
        for name, content in members.items():
            wheel.writestr(zipfile.ZipInfo(name), content)
    return Wheel(f"deskfleet-{__version__}-py3-none-any.whl", archive.getvalue(), pins)


def _record(members: dict[str, bytes]) -> bytes:
    text = io.StringIO()
    rows = csv.writer(text)
    for name, content in members.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
        rows.writerow([name, f"sha256={digest.decode()}", len(content)])
    rows.writerow([f"{_INFO}/RECORD", "", ""])
    return text.getvalue().encode()


def _pins(extras: Collection[str]) -> list[str]:
    """Everything that deskfleet needs, however indirectly, at the version that is installed."""
    versions: dict[str, str] = {}
    seen: set[str] = set()
    ahead = _own_requirements(extras)
    while ahead:
        needed = ahead.pop()
        if str(needed) in seen:
            continue
        seen.add(str(needed))
        try:
            found = metadata.distribution(needed.name)
        except metadata.PackageNotFoundError:
            raise HostError(
                f"Workers get the versions that are installed here, and {needed.name} is not.",
                f"In the checkout, run: pip install -c constraints.txt '.[{','.join(extras)}]'",
            ) from None
        versions[canonicalize_name(needed.name)] = found.version
        ahead += _applicable(found.requires or [], needed.extras)
    return [f"{name}=={version}" for name, version in sorted(versions.items())]


def _own_requirements(extras: Collection[str]) -> list[Requirement]:
    """A checkout's own list wins, since an editable install keeps the one that it began with."""
    own = metadata.distribution("deskfleet")
    origin = json.loads(own.read_text("direct_url.json") or "{}")
    if not origin.get("dir_info", {}).get("editable"):
        return _applicable(own.requires or [], extras)
    checkout = Path(str(files("deskfleet"))).parents[1]
    project = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]
    chosen = [line for extra in extras for line in project["optional-dependencies"][extra]]
    return _applicable([*project["dependencies"], *chosen], ())


def _applicable(lines: list[str], extras: Collection[str]) -> list[Requirement]:
    return [
        needed
        for needed in map(Requirement, lines)
        if not needed.marker or any(needed.marker.evaluate({"extra": e}) for e in ("", *extras))
    ]
