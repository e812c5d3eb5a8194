"""Other libraries, each used as its own experts would. Only the process that times one imports it."""
