"""Reading tables: CSV, workbooks, LJSpeech and JSON Lines."""
