"""Models' files on this host: fetching them, identifying them, and caching what is built."""
