"""deskfleet's trusted control plane: it holds the keys and makes every decision."""

__version__ = "0.1.0"
