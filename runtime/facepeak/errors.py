"""The library's two exceptions."""


class InputError(Exception):
    """A picture, video, camera or model file can't be read."""


class BackendError(Exception):
    """The chosen backend can't run here."""


class ArrayError(InputError, ValueError, TypeError):
    """An image in memory has the wrong type or shape."""
