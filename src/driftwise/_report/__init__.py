"""Terminal tables, prediction files and the HTML report."""
