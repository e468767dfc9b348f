"""Builds the SD image, signs updates for it, and boots it under emulation."""
