"""One open database in the engine's process."""

import functools
import weakref
from collections.abc import Callable, Mapping, Sequence

from ._child import Box, Bytes, Reply, child, joined, numbers
from ._errors import InterfaceError, ProgrammingError


class Link:
    """Carries the requests of a connection and of its results. The database closes when none is left."""

    def __init__(self, flags: Sequence[str]) -> None:
        self.child, self._number = child(), next(numbers)
        self._disconnect = weakref.finalize(self, self.child.post, {"op": "disconnect", "conn": self._number})
        # The program's own exit handlers may still want the database, and the engine's end closes it.
        self._disconnect.atexit = False  # type: ignore[misc]
        self.child.follow()
        self.call({"op": "connect"}, joined(flags), number=self._number).check()

    @property
    def closed(self) -> bool:
        return not self._disconnect.alive

    def check(self) -> None:
        if self.closed:
            raise InterfaceError("the connection is closed")

    def call(self, header: Mapping[str, object], body: Bytes = b"", number: int = 0) -> Reply:
        """Waits for the reply to a request, which an interruption cancels."""
        self.check()
        number = number or next(numbers)
        try:
            return self.child.wait(self.child.ask(number, {**header, "conn": self._number}, body))
        except UnicodeEncodeError as error:
            raise ProgrammingError(f"the SQL or a name is not valid Unicode: {error}") from error
        except BaseException:
            self.cancel(number)
            raise

    def fetch(self, query: int) -> Box:
        """Asks for the next page of a query."""
        self.check()
        return self.child.ask(next(numbers), {"op": "fetch", "conn": self._number, "target": query})

    def cancel(self, request: int) -> None:
        """Does not wait: the connection's next request runs only once this one has stopped."""
        self.child.post({"op": "cancel", "conn": self._number, "target": request})

    def releaser(self, query: int) -> Callable[[], None]:
        """Returns a function that frees the rows of a query."""
        return functools.partial(self.child.post, {"op": "release", "conn": self._number, "target": query})

    def close(self) -> None:
        """Stops whatever is running, rolls back, and returns once the folder is free."""
        if self._disconnect.detach() and not self.child.ended:
            self.child.wait(self.child.ask(next(numbers), {"op": "disconnect", "conn": self._number})).check()
