package cli

func version() string { return "devel" }
