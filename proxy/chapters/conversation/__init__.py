"""The message model that every dialect is read into, and what makes two messages the same."""
