"""`python -m scenejax` is the `scenejax` command."""

from scenejax.cli.commands import app

if __name__ == "__main__":
    app(prog_name="scenejax")
