"""The project's commands, one module each."""
