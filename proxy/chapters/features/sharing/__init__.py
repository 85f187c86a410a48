"""What a project knows: shared through git, labelled by a model, and brought in from transcripts."""
