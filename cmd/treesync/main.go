// Command treesync makes a directory hold exactly what its sources select.
package main

import (
	"os"

	"github.com/treesync/treesync/internal/cli"
)

func main() { os.Exit(cli.Main()) }
