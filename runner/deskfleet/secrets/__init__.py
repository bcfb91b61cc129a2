"""The model and the guest hold a placeholder. The value joins it on the host, in one place."""

from deskfleet.secrets._sources import SecretError, check_secrets
from deskfleet.secrets._vault import Vault

__all__ = ["SecretError", "Vault", "check_secrets"]
