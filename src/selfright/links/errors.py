"""What can go wrong on the way to a machine."""


class LinkError(Exception):
    """No usable answer came. The text says why, as the end of a sentence."""


class SilenceError(LinkError):
    """The line is open, and the machine says nothing."""


class RefusedError(LinkError):
    """The machine answered, and will not do what was asked."""
