"""Flags in, messages out. NumPy and matplotlib are imported only once the settings have been checked."""
