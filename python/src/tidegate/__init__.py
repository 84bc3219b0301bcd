"""Makes one task of a tool-using AI agent a transaction."""
