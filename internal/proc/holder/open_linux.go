package holder

// Open reports whether a file is surely open for writing. It costs a few system
// calls, as it does not look for the writer, and is false where the kernel will not say.
func Open(path string) bool { return probe(path).Open }
