"""What the model gets to see. Everything here is pure: messages, counts and settings in, a view out."""
