"""What the verbs return. `--json` prints these values, field for field."""
