"""Everything that is kept, and the ways back to it. `docs/store.md` describes the format."""
