"""Run a bundle's INT8 network under LiteRT."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from smearbox.vision.bundle import BundleError
from smearbox.vision.decode import Grids
from smearbox.vision.detection import Picture
from smearbox.vision.normalise import NETWORK_INPUT

# From pictures of transmittance, all of one size, to each output's grids: (pictures, rows, columns, values).
Network = Callable[[Sequence[Picture]], Grids]


class Int8Network:
    """One thread at a time."""

    def __init__(self, model: bytes, *, threads: int = 1) -> None:
        self._model, self._threads = model, threads
        # Preparing an interpreter for a size costs more than running it, and a sweep alternates between a few sizes.
        self._sized = lru_cache(maxsize=6)(self._prepare)

    def __call__(self, pictures: Sequence[Picture]) -> Grids:
        try:
            return self._sized(pictures[0].shape)(pictures)
        except (ValueError, RuntimeError) as error:
            raise BundleError(f"The bundle's network cannot be run: {error}") from error

    def _prepare(self, shape: tuple[int, ...]) -> Network:
        # Looking up the signature ties up an interpreter's tensors, so a spare one answers that.
        signature = Interpreter(model_content=self._model).get_signature_runner()
        (source,), outputs = signature.get_input_details().values(), signature.get_output_details()
        if any(tensor["dtype"] is not np.int8 for tensor in (source, *outputs.values())):
            raise ValueError("it is not a full-integer model.")
        interpreter = Interpreter(model_content=self._model, num_threads=self._threads)
        interpreter.resize_tensor_input(source["index"], (1, *shape))
        interpreter.allocate_tensors()
        scale, zero = source["quantization"]
        codes = np.round(NETWORK_INPUT / scale + zero).clip(-128, 127).astype(np.int8)
        entry = interpreter.tensor(source["index"])
        exits = {name: interpreter.tensor(output["index"]) for name, output in outputs.items()}
        shapes = {name: coded().shape[1:] for name, coded in exits.items()}

        def run(pictures: Sequence[Picture]) -> Grids:
            grids = {name: np.empty((len(pictures), *shape), np.float32) for name, shape in shapes.items()}
            for number, picture in enumerate(pictures):
                cv2.LUT(picture, codes, dst=entry()[0])
                interpreter.invoke()
                for name, coded in exits.items():
                    grids[name][number] = coded()
            for name, grid in grids.items():
                step, code_of_zero = outputs[name]["quantization"]
                grid -= code_of_zero
                grid *= step
            return grids

        return run
