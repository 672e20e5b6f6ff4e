"""Parsing, applying and checking a pin's transform."""
