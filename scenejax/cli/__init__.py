"""The `scenejax` command: flags, messages and exit codes."""
