"""The steps of `chapters launch`: find a server, have a proxy in front of it, run a harness, and add up the run."""
