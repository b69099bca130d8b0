"""The Spark engine. It reads a request as a stream, so it has rounds of its own."""
