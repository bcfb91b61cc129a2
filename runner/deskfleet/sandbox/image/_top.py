"""The quick layer: the agent, the desktop's configuration and the user's authorities."""

from collections.abc import Sequence
from pathlib import Path

from deskfleet.sandbox.image import _recipe, _tree
from deskfleet.sandbox.image._authorities import add_authorities, link_run_authorities
from deskfleet.sandbox.image._tools import run_inside

_AGENT = "usr/lib/python3/dist-packages/deskfleet_guest"


def build_top(folder: Path, below: Path, certificates: Sequence[bytes]) -> None:
    """Make `root`, and `layer`: what it adds to the root `below`, which a VM's initrd carries."""
    layer, root = folder / "layer", folder / "root"
    layer.mkdir()
    layer.chmod(0o755)
    for path in _recipe.overlay_files():
        _tree.write(layer, f"/{path.relative_to(_recipe.RECIPE / 'overlay')}", path.read_bytes())
    for path in _recipe.agent_sources():
        name = path.relative_to(_recipe.GUEST_PACKAGE)
        _tree.write(layer, f"/{_AGENT}/{name}", path.read_bytes())
    link_run_authorities(layer)
    if certificates:
        add_authorities(layer, below, certificates)
    # The root is read-only, so what is not compiled now is compiled at every boot.
    run_inside(
        below,
        *("python3", "-Bm", "compileall", "-q", "--invalidation-mode=unchecked-hash"),
        *("-d", f"/{_AGENT}", "/mnt"),
        writable={"/mnt": layer / _AGENT},
    )
    _tree.link_tree(below, root)
    _tree.link_tree(layer, root)
