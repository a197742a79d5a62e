"""Short functions that join the parts below into whole jobs."""
