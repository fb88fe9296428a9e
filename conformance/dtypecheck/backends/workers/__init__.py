"""The host's side of a worker: starting one, speaking the protocol to it, and noticing its end."""
