"""Choose each solver's options per problem, with equal effort, on seeds that no table reports."""
