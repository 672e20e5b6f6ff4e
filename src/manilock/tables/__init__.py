"""Read protocols, score files and checksum lists, and match their rows to files."""
