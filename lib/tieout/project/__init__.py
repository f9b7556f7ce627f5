"""Many controls as one: their file, their runs side by side, their roster, their overview and their audit pack."""
