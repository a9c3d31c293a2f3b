"""One file for each command, from its flags to specs to a result."""
