"""The validated ratings table, file reading and the public data sets."""
