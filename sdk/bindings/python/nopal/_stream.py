"""Long calls run on a thread of their own, so that they can be iterated, and so that Ctrl-C is heard."""

import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Generic, Self, TypeVar

Piece = TypeVar("Piece")
Result = TypeVar("Result")
Value = TypeVar("Value")
Emit = Callable[[Piece], int]  # returns what a callback of the C API should


class _Worker(Generic[Piece, Result]):
    def __init__(self, work: Callable[[Emit[Piece]], Result], cancel: Callable[[], None]) -> None:
        self.pieces: SimpleQueue[Piece | None] = SimpleQueue()
        self.outcome: Future[Result] = Future()
        self._cancels = [cancel]
        self.thread = threading.Thread(target=self._run, args=[work], name="nopal", daemon=True)

    def _run(self, work: Callable[[Emit[Piece]], Result]) -> None:
        try:
            self.outcome.set_result(work(self._emit))
        except BaseException as error:
            self.outcome.set_exception(error)
        self._cancels.clear()  # a finished stream must not keep a model in memory
        self.pieces.put(None)

    def _emit(self, piece: Piece) -> int:
        self.pieces.put(piece)
        return 0

    def stop(self) -> None:
        # A cancellation that comes before the call has begun is lost, so it is repeated.
        while self.thread.is_alive() and not self.outcome.done():
            for cancel in self._cancels:
                cancel()
            if threading.current_thread() is self.thread:  # the garbage collector runs anywhere
                return
            wait([self.outcome], timeout=0.01)


class Stream(Iterator[Piece], Generic[Piece, Result]):
    """The pieces of a call in progress. Dropping it cancels the call, and so does the end of a `with` block."""

    def __init__(self, work: Callable[[Emit[Piece]], Result], cancel: Callable[[], None]) -> None:
        self._worker = _Worker(work, cancel)
        weakref.finalize(self, self._worker.stop)
        self._worker.thread.start()

    def __next__(self) -> Piece:
        piece = self._wait_for(self._worker.pieces.get)
        if piece is not None:
            return piece
        self._worker.pieces.put(None)
        self.result()
        raise StopIteration

    def result(self) -> Result:
        """Waits for the end."""
        return self._wait_for(self._worker.outcome.result)

    def cancel(self) -> None:
        """Returns once the call has stopped. The result then holds what there was so far."""
        self._worker.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    def _wait_for(self, get: Callable[[], Value]) -> Value:
        try:
            return get()
        except BaseException:
            self.cancel()
            raise


def interruptibly(work: Callable[[], Result], cancel: Callable[[], None]) -> Result:
    return Stream[None, Result](lambda _: work(), cancel).result()
