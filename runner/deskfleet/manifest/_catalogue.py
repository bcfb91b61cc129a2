"""The manifest's `images:` map."""

from pathlib import Path

from pydantic import ValidationError

from deskfleet.manifest._bounds import MIB
from deskfleet.manifest._explain import explain
from deskfleet.manifest._files import read_bytes
from deskfleet.manifest._image import ImageSpec
from deskfleet.manifest._paths import beside
from deskfleet.manifest._problems import Problem, Problems
from deskfleet.manifest._yaml import Node


def read_images(entries: dict[str, Node], problems: Problems) -> dict[str, ImageSpec]:
    """A wrong image keeps its name, so that the tasks that use it are not blamed too."""
    images = dict.fromkeys(("default", *entries), ImageSpec())
    for name, node in entries.items():
        try:
            images[name] = _image(name, node)
        except ValidationError as error:
            problems.add(*explain(error, ImageSpec, node))
        except Problem as problem:
            problems.add(problem)
    return images


def _image(name: str, node: Node) -> ImageSpec:
    if "name" in node.entries():
        raise node.find(("name",)).problem("unknown key", "An image is named by its own key.")
    data = {key: as_data(child) for key, child in node.entries().items()}
    spec = ImageSpec.model_validate(data | {"name": name})
    files = {guest: beside(node.find(("files", guest))) for guest in spec.files}
    authorities = [node.find(("authorities", n)) for n in range(len(spec.authorities))]
    return spec.model_copy(update={"files": files, "authorities": tuple(map(_pem, authorities))})


def as_data(node: Node) -> object:
    if isinstance(node.value, dict):
        return {key: as_data(child) for key, child in node.value.items()}
    return node.value if isinstance(node.value, str) else list(map(as_data, node.value))


def _pem(node: Node) -> Path:
    content = read_bytes(path := beside(node), 4 * MIB)
    if b"PRIVATE KEY-----" in content:
        raise node.problem(f"{path} holds a private key", "Give the certificate alone.")
    if b"-----BEGIN CERTIFICATE-----" not in content:
        raise node.problem(
            f"{path} is not a PEM certificate", "Convert it with `openssl x509 -inform der`."
        )
    return path
