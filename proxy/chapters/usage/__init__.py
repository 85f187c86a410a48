"""What each request cost, and how well the server's cache served it."""
