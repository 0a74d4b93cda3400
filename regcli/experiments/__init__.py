"""One file a command: its queries, its tables and its finding."""
