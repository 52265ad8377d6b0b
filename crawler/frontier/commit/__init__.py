"""From a visit's outcome to the store: output, then links, then acknowledgement."""
