"""What all sides of files share: finding the files under a path, unpacking them, and accounting for each."""
