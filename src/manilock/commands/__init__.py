"""One folder for each command, with its verb in `api.py`, its logic and its view."""
