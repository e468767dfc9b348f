"""The microscopist's rules, as pure code."""
