"""The problem zoo. Each family is a package whose `REGISTRY` names its problems."""
