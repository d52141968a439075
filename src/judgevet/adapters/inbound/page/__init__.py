"""The labelling page: a small server on loopback, with the planner in a process of its own."""
