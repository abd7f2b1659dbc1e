"""Taking in agents' records as another store exported them."""
