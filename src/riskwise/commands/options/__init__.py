"""The keyword arguments, and so the flags, that commands share. No numerical imports."""
