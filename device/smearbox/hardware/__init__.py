"""Cameras, buttons, the LED and buzzer, and the clock, each behind a small interface."""
