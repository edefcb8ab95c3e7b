package cli

// Windows gives each user both a state directory and a temporary one of their own.

func mayCreateIn(string) bool { return true }
func isOurDir(string) bool    { return true }
