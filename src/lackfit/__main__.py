"""`python -m lackfit` is the `lackfit` command."""

from lackfit.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
