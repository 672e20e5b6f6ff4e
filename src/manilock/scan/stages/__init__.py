"""The stages from a source to its manifest. `scan.snapshot.take_snapshot` runs them in order."""
