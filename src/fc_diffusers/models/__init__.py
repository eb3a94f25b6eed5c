"""Networks and fitted distributions."""
