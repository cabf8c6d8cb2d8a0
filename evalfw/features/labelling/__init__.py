"""A page on loopback, spreadsheets and files for git, through which people give labels."""
