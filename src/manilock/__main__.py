"""`python -m manilock` is the same as the `manilock` command."""

from manilock.cli import main

if __name__ == "__main__":
    main()
