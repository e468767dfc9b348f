"""Times Ultralytics YOLO26n for speed.py. It runs in the peer's own environment, and smearbox never imports it.

Each line of input is "RUNTIME THREADS WIDTH HEIGHT". The answer is the milliseconds of one pass of the network alone.
"""

import os
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import ncnn  # type: ignore[import-not-found]
import numpy as np
import onnxruntime  # type: ignore[import-not-found]

# As many as each of our networks has. YOLO's usual 80 would slow its head.
CLASSES = 2


def exported(runtime: str, width: int, height: int) -> Path:
    """The untrained network, which takes as long as a trained one. It is exported once."""
    stem = f"yolo26n-{width}x{height}"
    path = Path(f"{stem}.onnx" if runtime == "onnx" else f"{stem}_ncnn_model")
    done = Path(f"{stem}-{runtime}.done")
    if not done.exists():
        from ultralytics import YOLO  # type: ignore[import-not-found]
        from ultralytics.nn.tasks import DetectionModel  # type: ignore[import-not-found]

        model = YOLO("yolo26n.yaml")
        settings, model.model = model.model.args, DetectionModel("yolo26n.yaml", nc=CLASSES, verbose=False)
        model.model.args, model.model.task, model.model.pt_path = settings, "detect", f"{stem}.pt"
        model.export(format=runtime, imgsz=(height, width), device="cpu")
        done.touch()
    return path


@cache
def network(runtime: str, threads: int, width: int, height: int) -> Callable[[], object]:
    path = exported(runtime, width, height)
    picture = np.random.default_rng(0).random((3, height, width), np.float32)
    if runtime == "onnx":
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Untrained activations can fade into denormal numbers, which a trained network would not be slowed by.
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        # Its idle threads would otherwise spin through the next contestant's turn.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return lambda: session.run(None, {"images": picture[None]})

    net = ncnn.Net()
    net.opt.num_threads = threads
    net.load_param(str(path / "model.ncnn.param"))
    net.load_model(str(path / "model.ncnn.bin"))

    def run() -> None:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(picture))
            if extractor.extract("out0")[0]:
                raise RuntimeError("NCNN could not run the network")

    return run


def main() -> None:
    # The exporters print freely, so the answers keep standard output to themselves.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        runtime, *numbers = line.split()
        run = network(runtime, *map(int, numbers))
        started = time.perf_counter()
        run()
        print((time.perf_counter() - started) * 1000, file=answers, flush=True)


if __name__ == "__main__":
    main()
