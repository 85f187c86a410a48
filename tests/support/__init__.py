"""What the tests stand on: a scripted model server, a real one, the proxy as a process, and a harness."""
