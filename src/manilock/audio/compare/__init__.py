"""Comparing two waveforms, and naming what was done to one of them."""
