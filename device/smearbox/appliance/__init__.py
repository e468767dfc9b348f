"""What makes a Raspberry Pi into the box: first boot, Wi-Fi, the clock, updates, and a small root helper."""
