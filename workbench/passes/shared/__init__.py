"""What several passes use: helpers that build IR, and the few patterns that more than one runs."""
