"""The keyword index: tantivy files in the home folder, shared by the processes of one host."""
