"""Reading one page of HTML as a reader sees it, whichever format it came from."""
