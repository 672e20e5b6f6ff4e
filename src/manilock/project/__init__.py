"""Reading and writing a user's project: the lock, the manifests, the records and local state."""
