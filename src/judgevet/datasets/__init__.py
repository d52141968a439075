"""Tables, files and data frames become rows."""
