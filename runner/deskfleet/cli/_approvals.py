"""`approvals`, `approve` and `deny`."""

import typer


def register(app: typer.Typer) -> None:
    """Add these commands."""
