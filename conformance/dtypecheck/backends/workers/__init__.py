"""This is the host's side of a worker: it starts one, speaks the protocol to it, and notices its end."""
