"""Conversations in files, for `import` and `bench`. `reader` tells the kinds apart, and each has a module."""
