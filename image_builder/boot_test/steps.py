"""The boot test's steps, in the order in which they run."""

import traceback
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from image_builder.base import remove_tree
from image_builder.boot_test import bench_steps, card_steps, fault_steps, motor_steps, update_steps
from image_builder.boot_test.rig import BootRig
from image_builder.claims import CheckError
from image_builder.tools import require_programs

# Any step can run alone. Those that take the real fields or the records away, or switch the box off, come last.
STEPS: dict[str, Callable[[BootRig], None]] = {
    "first-boot": card_steps.first_boot,
    "hotspot": card_steps.hotspot,
    "clock": bench_steps.clock,
    "counting": bench_steps.counting,
    "operators": bench_steps.operators,
    "button": bench_steps.button,
    "serial-port": motor_steps.serial_port,
    "power-cuts": fault_steps.power_cuts,
    "update": update_steps.update,
    "watchdog": fault_steps.watchdog,
    "camera": bench_steps.camera,
    "scan": motor_steps.scan,
    "restore": update_steps.restore,
    "second-copy": card_steps.second_copy,
}


def run_steps(names: Collection[str], image: Path, key: Ed25519PrivateKey, fields: Path, um_per_px: float) -> None:
    """Boot the image, and run the steps. A boot takes minutes, so a step that fails does not stop the later ones."""
    require_programs(("qemu-system-aarch64", "mcopy", "mke2fs", "sfdisk"))
    folder = image.parent / "boot-test"
    remove_tree(folder)
    rig = BootRig(image, folder, key, fields, um_per_px)
    chosen = [name for name in STEPS if name in names]
    try:
        print(f"Booting {image.name}", flush=True)
        rig.start()
        failed = [name for name in chosen if not passes(name, rig)]
    finally:
        rig.guest.cut_power()
    print(f"{len(chosen) - len(failed)} passed, {len(failed)} failed")
    if failed:
        raise CheckError(f'The cards and logs are in {folder}. To repeat only those: STEPS="{" ".join(failed)}"')
    remove_tree(folder)


def passes(name: str, rig: BootRig) -> bool:
    """Run one step. If it fails, say why in a line, and leave the details in a log."""
    print(name, flush=True)
    try:
        STEPS[name](rig)
    except Exception as error:  # An answer that the step did not foresee fails that step, and no other.
        print(f"  FAILED  {error if isinstance(error, CheckError) else repr(error)}", flush=True)
        with (rig.folder / f"{name}.log").open("w") as log, suppress(CheckError, OSError):
            traceback.print_exception(error, file=log)
            log.write(rig.guest.shell("journalctl --boot --lines=200"))
        return False
    return True
