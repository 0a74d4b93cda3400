"""Settings, grids, YAML and errors. Nothing here imports NumPy, so that help and errors are quick."""
