"""Methods that filter the planes of a stack together."""
