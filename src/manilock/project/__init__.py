"""Read and write a user's project: the lock, the manifests, the records and local state."""
