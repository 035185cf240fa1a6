"""What VINES and VECNA both stand on: settings, redaction, the database, and the public `errors`."""
