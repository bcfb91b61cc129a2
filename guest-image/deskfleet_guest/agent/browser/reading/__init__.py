"""What a page renders, as text for a model."""

from deskfleet_guest.agent.browser.reading._answers import Reading

__all__ = ["Reading"]
