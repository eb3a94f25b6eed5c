"""From identities to stored sets."""
