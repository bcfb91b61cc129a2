"""Files that a manifest names."""

from pathlib import Path

from deskfleet.manifest._hints import choose_from
from deskfleet.manifest._yaml import Node


def beside(node: Node) -> Path:
    """An absolute path that exists. A relative one starts at the manifest's folder."""
    if not isinstance(node.value, str) or not node.value.strip():
        raise node.problem("must be a path", "Write it relative to the manifest.")
    cure = "A path is relative to the manifest's folder."
    try:
        path = (node.place.file.parent / Path(node.value).expanduser()).resolve()
        if path.exists():
            return path
        if path.parent.is_dir():
            hint = choose_from(path.name, (entry.name for entry in path.parent.iterdir()))
            cure = hint if hint.endswith("?") else cure
    except (OSError, ValueError, RuntimeError) as error:
        raise node.problem(f"{node.value} cannot be read: {error}", cure) from None
    raise node.problem(f"{path} does not exist", cure)
