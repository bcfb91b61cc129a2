"""What a host lacks, and how to mend it."""

from deskfleet.doctor._boundary import prove_boundary
from deskfleet.doctor._report import Report, best_backend, examine

__all__ = ["Report", "best_backend", "examine", "prove_boundary"]
