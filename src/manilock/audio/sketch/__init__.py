"""A short summary of a waveform, by which a recording is recognised without its audio."""
