from typing import Self

from . import _native


class Closable:
    """A native object. It is released by `close`, at the end of a `with` block, or when it is collected."""

    _handle: _native.Handle

    @classmethod
    def _own(cls, handle: _native.Handle) -> Self:
        made = cls.__new__(cls)
        made._handle = handle
        return made

    def close(self) -> None:
        """Releases it now. Closing twice is harmless, and any other use afterwards is an error."""
        self._handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
