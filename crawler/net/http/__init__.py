"""The parts of the HTTP/1.1 client: routes, connections and their pool, and the bytes of requests and replies."""
