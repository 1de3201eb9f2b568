"""Read the user's data from files. Nothing here unpickles."""
