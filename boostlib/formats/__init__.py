"""Model files, and the migrations that open older ones."""
