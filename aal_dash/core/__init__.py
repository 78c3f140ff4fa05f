"""Records, protocols, the store and the history that is replayed from it."""
