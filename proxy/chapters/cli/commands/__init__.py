"""One module for each subcommand. They parse arguments and print; the work is done elsewhere."""
