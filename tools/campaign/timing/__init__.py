"""Race a candidate against its parent."""
