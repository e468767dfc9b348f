"""Boots the built image under QEMU, and uses it as a clinic would."""
