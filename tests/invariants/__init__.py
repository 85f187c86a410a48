"""Random conversations through a real proxy, with every invariant of the design checked after each request."""
