"""One module per probe. Each `read` returns what it recognises in a text, and ignores the rest."""
