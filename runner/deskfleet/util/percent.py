"""Formats a share as a percentage."""


def format_percent(share: float) -> str:
    """Only 0 and 1 give 0% and 100%, so one failure in ten thousand is never rounded away."""
    percent = min(max(share * 100, 0.1), 99.9) if 0 < share < 1 else share * 100
    return f"{percent:.1f}".removesuffix(".0") + "%"
