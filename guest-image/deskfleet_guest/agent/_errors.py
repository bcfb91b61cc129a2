"""The ways in which a request ends early."""


class Failed(Exception):
    """The action was not done, and the desktop is well. The message is for the model."""


class Missed(Failed):
    """Nothing was pressed, and the same element is worth aiming at again."""


class Broken(Exception):
    """The desktop cannot be used again. The message is for the operator."""


class HostGone(Exception):
    """The host hung up."""
