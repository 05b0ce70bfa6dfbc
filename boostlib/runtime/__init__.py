"""What compiled code stands on: the compiler and its cache, structs, machine instructions and threads."""
