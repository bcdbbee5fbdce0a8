"""The server's process, and the next one when it has died."""

from collections.abc import Callable

from ._connection import Connection
from ._errors import LOG


class Server:
    """Gives the connection to a running server, and starts another if the last has died."""

    def __init__(self, start: Callable[[], Connection]) -> None:
        self._start = start
        self._is_closed = False
        self.latest = start()
        """The last connection, alive or not."""

    def connection(self) -> Connection:
        if self.latest.has_died and not self._is_closed:
            LOG.warning("%s Starting another.", self.latest.error)
            self.latest = self._start()
        return self.latest

    async def close(self) -> None:
        self._is_closed = True
        await self.latest.close()
