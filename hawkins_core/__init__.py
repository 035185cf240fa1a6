"""What VINES and VECNA both stand on: settings, errors, redaction and the database. Not a public API."""
