"""The ways back to archived text: the hidden tool, `::recall` lines and automatic excerpts."""
