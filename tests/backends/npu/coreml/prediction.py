"""A prediction as the stand-in asks for it: a package, a function, and a name, a shape and halves for each tensor."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from tests.backends.npu.stand_in.link import serve


def serve_predictions(load):
    """`load(package)` gives a dictionary of functions, each from a dictionary of arrays to another, and with it the
    shapes of its states. A state is among the inputs. A request without any is answered with new states.
    """
    load = lru_cache(2)(load)

    def evaluate(package, function, *parts):
        inputs = {
            name.decode(): np.frombuffer(data, "f2").astype("f4").reshape(list(map(int, shape.split())))
            for name, shape, data in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        }
        predict, states = load(Path(package.decode()))[function.decode()]
        results = predict(inputs) if inputs else {name: np.full(shape, np.nan) for name, shape in states.items()}
        for name, x in results.items():
            yield from (name.encode(), b"".join(b"%d " % length for length in x.shape), x.astype("f2").tobytes())

    serve(evaluate)
