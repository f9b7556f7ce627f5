"""What tieout writes to Delta, the work area beside it, and how those files are read with no JVM."""
