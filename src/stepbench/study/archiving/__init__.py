"""What a folder keeps of a study, so that it can be run again and shared."""
