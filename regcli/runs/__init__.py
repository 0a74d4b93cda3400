"""The run folder: stage, save, resume, load, verify."""
