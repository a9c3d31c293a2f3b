"""Numbers that come from a paper or a registry, and not from people's rows."""
