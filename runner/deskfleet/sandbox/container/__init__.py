"""The container backend, for hosts without KVM. It shares the host's kernel."""

from deskfleet.sandbox.container._backend import ContainerBackend

__all__ = ["ContainerBackend"]
