"""What comes before the first run: `init` writes a control, and `check` tries it."""
