"""Sandboxes: the image, the keeper that owns each guest, the backends and the desktop client."""
