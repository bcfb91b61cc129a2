"""The golden image: one Debian root, used as a container's root or as a virtual machine's disk."""

from deskfleet.sandbox.image._image import Image, ensure_image, find_image
from deskfleet.sandbox.image._machine import BOOT_ARGS, Machine
from deskfleet.sandbox.image._prune import prune_images
from deskfleet.sandbox.image._tools import inspect_builder

__all__ = [
    "BOOT_ARGS",
    "Image",
    "Machine",
    "ensure_image",
    "find_image",
    "inspect_builder",
    "prune_images",
]
