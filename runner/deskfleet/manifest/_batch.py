"""What holds for a batch as a whole."""

from deskfleet.manifest._limits import Spending
from deskfleet.manifest._section import Section


class BatchSpec(Section):
    limits: Spending = Spending()
