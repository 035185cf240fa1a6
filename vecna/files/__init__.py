"""Reading files into memory. It works alike on a `Hive` and a `Client`, and needs no database driver."""
