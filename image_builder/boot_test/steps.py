"""The boot test's steps, in the order in which they run."""

from collections.abc import Callable, Collection
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from image_builder.base import remove_tree
from image_builder.boot_test import bench_steps, card_steps, fault_steps
from image_builder.boot_test.guest import CheckError
from image_builder.boot_test.rig import Rig
from image_builder.tools import require_programs

STEPS: dict[str, Callable[[Rig], None]] = {
    "first-boot": card_steps.first_boot,
    "hotspot": card_steps.hotspot,
    "clock": bench_steps.clock,
    "counting": bench_steps.counting,
    "operators": bench_steps.operators,
    "button": bench_steps.button,
    "camera": bench_steps.camera,
    "watchdog": fault_steps.watchdog,
    "update": fault_steps.update,
    "power-cuts": fault_steps.power_cuts,
    "second-copy": card_steps.second_copy,
}


def run_steps(names: Collection[str], image: Path, key: Ed25519PrivateKey, fields: Path, um_per_px: float) -> None:
    require_programs(("qemu-system-aarch64", "mcopy", "mke2fs", "sfdisk"))
    folder = image.parent / "boot-test"
    remove_tree(folder)
    rig = Rig(image, folder, key, fields, um_per_px)
    try:
        print(f"Booting {image.name}", flush=True)
        rig.start()
        for name, step in STEPS.items():
            if name in names:
                print(name, flush=True)
                step(rig)
    except CheckError:
        if rig.guest.running:
            print(rig.guest.shell("journalctl --boot --lines=100"))
        raise
    finally:
        rig.guest.cut_power()
    remove_tree(folder)
    print(f"All {len(set(names))} steps passed.")
