"""The back office's records."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Shipment:
    reference: str
    customer: str
    destination: str
    pallets: str


FIELDS = tuple(field.name for field in fields(Shipment))
_EARLIER = (
    Shipment("SH-1037", "Alder Paper Mills", "Gdańsk", "18"),
    Shipment("SH-1038", "Tidewater Foods", "Porto", "6"),
    Shipment("SH-1039", "Kestrel Cycle Works", "Antwerp", "11"),
    Shipment("SH-1040", "Lumen Glassware", "Trieste", "3"),
)


class Books:
    """Like many real systems, these book a shipment again whenever its form is sent again."""

    def __init__(self) -> None:
        self.created: list[Shipment] = []
        self.slot_confirmed = False

    @property
    def shipments(self) -> list[Shipment]:
        return [*_EARLIER, *self.created]

    def find(self, reference: str) -> Shipment | None:
        return next((found for found in self.shipments if found.reference == reference), None)

    def count(self, reference: str) -> int:
        return sum(shipment.reference == reference for shipment in self.shipments)

    def add(self, form: Mapping[str, str]) -> Shipment:
        """Raises ValueError with a sentence for the form."""
        shipment = Shipment(*(form.get(name, "").strip() for name in FIELDS))
        if not re.fullmatch(r"SH-[0-9]{4}", shipment.reference):
            raise ValueError("A reference looks like SH-1234.")
        if not (shipment.customer and shipment.destination):
            raise ValueError("Enter a customer and a destination.")
        if not re.fullmatch(r"[1-9][0-9]?", shipment.pallets):
            raise ValueError("Pallets is a number from 1 to 99.")
        self.created.append(shipment)
        return shipment
