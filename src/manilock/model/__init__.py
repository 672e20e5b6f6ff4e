"""The values that manilock stores, and their validation: lock, manifest, recipe and records."""
