"""Running the user's code once, unchanged, while noting each operation on a tape."""
