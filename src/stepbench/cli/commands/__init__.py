"""The commands: each module is named after one, and defines it as `command`."""
