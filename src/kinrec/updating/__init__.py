"""Adding events, users and items to a fitted model, and taking users out of it."""
