"""Reading photos; writing and resuming sets."""
