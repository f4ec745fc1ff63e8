"""From stored clips to files. Codecs and numpy are imported only by the paths that need them."""
